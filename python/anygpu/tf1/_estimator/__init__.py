"""tf.estimator, and the feature columns of its ready-made models."""
