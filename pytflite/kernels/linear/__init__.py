"""Operators whose outputs are weighted sums: convolutions and matrix products."""
