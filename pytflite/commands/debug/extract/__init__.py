"""Cuts some nodes out of a model, with their real inputs and outputs."""
