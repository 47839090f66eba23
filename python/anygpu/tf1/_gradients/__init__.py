"""tf.gradients, and the rules that the engine's dense gradients do not cover."""
