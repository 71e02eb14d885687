"""Compares two runs of a model, tensor by tensor.

`compare` opens two `sides`, and `feeding` gives both the same samples, for each of their
`signatures`. After the first sample, `pairing` finds each tensor its partner. `measuring` adds up
each pair's `metrics` into the `records` of the result, which `report` shows.
"""
