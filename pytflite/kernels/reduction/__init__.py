"""Operators that combine the elements along an axis, or within a window."""
