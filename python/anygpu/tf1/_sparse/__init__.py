"""Sparse tensors, and the operations on them."""
