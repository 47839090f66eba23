"""Branches, loops and TensorArray."""
