"""Graphs, and the means to build them."""
