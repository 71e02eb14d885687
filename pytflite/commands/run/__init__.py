"""Runs a model, and shows its outputs."""
