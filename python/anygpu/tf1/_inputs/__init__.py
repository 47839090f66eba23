"""Readers, queues and datasets. They run on host threads, and process many examples at once."""
