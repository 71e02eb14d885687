"""Operators that run other subgraphs, or keep something from one invoke to the next."""
