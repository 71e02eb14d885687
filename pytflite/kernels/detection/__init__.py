"""Operators that pick the best of many overlapping boxes."""
