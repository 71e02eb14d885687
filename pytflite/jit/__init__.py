"""The compiled back end: runs of nodes become native calls, through LLVM.

`compile.py` takes nodes through `lower`, `plan`, `codegen` and `native`, in that order.
`backend.py` asks `policy.py` whether to do so, and `stored.py` whether it has been done before.
"""
