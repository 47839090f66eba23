"""A convnet tells horizontal from vertical lines in noise. Run it with `anygpu run`."""

import tempfile
from typing import Any

import numpy as np
import tensorflow as tf

tf.app.flags.DEFINE_integer("steps", 200, "how many batches to train on")
tf.app.flags.DEFINE_string("folder", None, "for checkpoints and TensorBoard; by default a new one")
FLAGS = tf.app.flags.FLAGS


def make_image(label: Any) -> tuple[Any, Any]:
    line = tf.one_hot(tf.random_uniform([], 0, 12, tf.int32), 12)
    pixels = tf.where(label > 0, line[:, None] * tf.ones([12]), line * tf.ones([12, 1]))
    return pixels[..., None] + tf.random_normal([12, 12, 1], stddev=0.3), label


def main(_: list[str]) -> None:
    tf.set_random_seed(0)
    data = tf.data.Dataset.range(2).repeat().map(make_image).batch(64).prefetch(2)
    images, labels = data.make_one_shot_iterator().get_next()

    features = tf.layers.conv2d(images, 8, 5, activation=tf.nn.relu)
    logits = tf.layers.dense(tf.layers.flatten(tf.layers.max_pooling2d(features, 4, 4)), 2)
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    step = tf.train.AdamOptimizer(0.01).minimize(loss, tf.train.get_or_create_global_step())
    hits = tf.nn.in_top_k(logits, labels, 1)
    tf.summary.scalar("loss", loss)

    folder = FLAGS.folder or tempfile.mkdtemp()
    hooks = [tf.train.StopAtStepHook(num_steps=FLAGS.steps)]
    with tf.train.MonitoredTrainingSession(checkpoint_dir=folder, hooks=hooks) as session:
        history = []
        while not session.should_stop():
            history.append(session.run([hits, step])[0])
    print(f"accuracy {np.mean(history[-20:]):.3f}; for the curve: tensorboard --logdir {folder}")


if __name__ == "__main__":
    tf.app.run()
