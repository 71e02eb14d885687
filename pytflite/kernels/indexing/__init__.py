"""Operators that read, write or find elements at positions that are data."""
