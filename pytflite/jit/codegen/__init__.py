"""Routines to LLVM IR text. Nothing here knows of operators, tensors or addresses."""
