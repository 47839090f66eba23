"""TensorFlow's functions of tensors. Each describes its work with anygpu's arrays."""
