"""Describes a model without running it."""
