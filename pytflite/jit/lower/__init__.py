"""Nodes to operations and elementwise steps, from what each kernel's Prepare derived."""
