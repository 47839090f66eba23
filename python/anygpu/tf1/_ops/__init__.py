"""TensorFlow's operations. Each is defined by a function of anygpu's arrays."""
