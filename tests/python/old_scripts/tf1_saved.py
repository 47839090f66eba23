"""A model that is saved in each of TensorFlow's formats.

To write the folder `saved` again, run this with the Python that has TensorFlow 1.14.
"""

import shutil
from pathlib import Path

import numpy as np
from recording import numbers

FOLDER = Path(__file__).with_name("saved")
IMAGES = numbers(3, 4, 4, 2)
TEXTS, PARTITIONED = [b"a", b"", b"b\0c"], numbers(7, 3)


def build(tf, use_resource=False):
    """It has a branch, a loop, and a size that is unknown until it runs."""
    x = tf.placeholder(tf.float32, [None, 4, 4, 2], "x")
    with tf.variable_scope("net", use_resource=use_resource):
        maps = tf.layers.conv2d(x, 2, 3, activation=tf.nn.relu)
        rows = tf.reshape(maps, [tf.shape(x)[0], -1])
        rows = tf.cond(tf.shape(x)[0] > 1, lambda: rows * 2, lambda: -rows)
        rows = tf.scan(tf.add, rows)
        y = tf.layers.dense(tf.reshape(rows, [-1, 8]), 2)
    tf.Variable(TEXTS, name="texts", trainable=False)
    return x, tf.identity(y, "y")


def save(tf, folder, use_resource=False):
    x, y = build(tf, use_resource)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for variable in tf.trainable_variables():
            variable.load(numbers(*variable.shape.as_list()), session)
        tf.saved_model.simple_save(session, str(folder / "model"), {"x": x}, {"y": y})
        tf.train.Saver().save(session, str(folder / "v2"), write_state=False)
        saver = tf.train.Saver(write_version=1)
        saver.save(session, str(folder / "v1"), write_meta_graph=False, write_state=False)
        frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
        tf.train.write_graph(frozen, str(folder), "frozen.pb", as_text=False)
        np.save(str(folder / "y.npy"), session.run(y, {x: IMAGES}))


def _save_partitioned(tf):
    tf.reset_default_graph()
    variable = tf.get_variable("p", [7, 3], partitioner=tf.fixed_size_partitioner(3))
    with tf.Session() as session:
        for part, value in zip(variable, np.array_split(PARTITIONED, 3)):  # noqa: B905 - Python 3.7
            part.load(value, session)
        for version in 1, 2:
            saver, prefix = tf.train.Saver(write_version=version), str(FOLDER / f"parts{version}")
            saver.save(session, prefix, write_meta_graph=False, write_state=False)


if __name__ == "__main__":
    import tensorflow

    shutil.rmtree(FOLDER, ignore_errors=True)
    save(tensorflow, FOLDER)
    _save_partitioned(tensorflow)
