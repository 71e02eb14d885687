"""What kernels of several families are built from."""
