"""The general routines. Each knows a loop structure, and nothing about operators."""
