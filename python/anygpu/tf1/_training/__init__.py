"""Optimizers, checkpoints, summaries, and sessions that look after them."""
