"""The arithmetic of `numerics`, and some of NumPy's, on vectors of IR values.

A quantised value may arrive in any type wide enough to hold it, and leaves in one as well.
"""
