"""Files that hold a model without being one. `opening.py` is where every model's bytes are read."""
