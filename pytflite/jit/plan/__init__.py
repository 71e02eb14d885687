"""Fuses what lowering asks for, chooses layouts and ceil_div, and writes the program as data."""
