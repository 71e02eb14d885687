"""Operators that compute each element of the output from the same element of their inputs."""
