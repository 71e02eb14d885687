"""Fuses what lowering asks for, chooses layouts and tiles, and writes the program as data."""
