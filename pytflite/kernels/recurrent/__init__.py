"""Operators that carry state from one time step, and one invoke, to the next."""
