"""The parts of tf.contrib that the package tf_slim does not have."""
