"""Operators that rearrange, repeat or resize values, in a pattern that their shapes fix."""
