"""Compares two runs of a model, tensor by tensor."""
