"""One module for each kind of file. A reader gives the values, and `fit` then converts them."""
