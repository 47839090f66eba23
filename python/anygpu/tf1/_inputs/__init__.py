"""Readers, queues and datasets. They work on host threads, many examples at a time."""
