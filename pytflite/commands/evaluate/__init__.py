"""`evaluate`: a model's accuracy over a data set."""
