"""Optimizers, checkpoints, summaries and monitored sessions."""
