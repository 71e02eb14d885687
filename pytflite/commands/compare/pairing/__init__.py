"""Decides which tensors of the two sides are the same thing, and how their values line up."""
