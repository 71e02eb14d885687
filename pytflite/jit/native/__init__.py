"""Runs a program on this processor: targets, compiling, the cache, linking and threads."""
