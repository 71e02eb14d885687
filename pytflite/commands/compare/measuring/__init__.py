"""Runs the samples, adds up each pair's error, and holds it against the thresholds."""
