"""The StableHLO operators that have no twin among the older builtins."""
