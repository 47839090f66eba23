"""Graphs, sessions, and the helpers that build operations."""
