"""Writes the C++ sources that put a model into firmware, and that test it there."""
