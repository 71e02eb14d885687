"""The compiled back end: runs of nodes become native calls, through LLVM.

`backend.py` takes a subgraph through `lower`, `plan`, `codegen` and `native`, in that order.
"""
