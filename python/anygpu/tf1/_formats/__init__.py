"""The formats of checkpoint files, and of tensors within messages."""
