"""`check`: finds a model's faults without running it."""
