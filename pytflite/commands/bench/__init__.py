"""Times a model and its nodes."""
