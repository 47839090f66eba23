"""What commit 00fb205 stored still opens whole. Run under that release, this stores it again."""

import pickle
from pathlib import Path

import anygpu as ag
import numpy as np
import pytest

FOLDER = Path(__file__).parent
DTYPES = ("bool", "int8", "uint64", "float16", "bfloat16", "float32", "float64")


def arrays():
    return {name: ag.arange(6).reshape(2, 3).T.astype(name) for name in DTYPES}


def make_graph(tf):
    """Some of its moving averages have had other names, and its batch norm another type."""
    x = tf.constant(np.arange(12, dtype="float32").reshape(4, 3))
    with tf.variable_scope("block"):
        y = tf.layers.dense(x, 2)
        average = tf.train.ExponentialMovingAverage(0.5)
        average.apply([*tf.nn.moments(y, [0]), *tf.trainable_variables()])
    half = tf.layers.batch_normalization(tf.cast(y, tf.float16), training=True)
    loss = tf.losses.mean_squared_error(tf.ones([4, 2]), tf.cast(half, tf.float32))
    tf.train.ExponentialMovingAverage(0.9).apply([loss])
    tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss, tf.train.get_or_create_global_step())
    return tf.global_variables()


def theano_ops():
    """The Ops of a convolution and of its gradient, which name anygpu's functions and enums."""
    import anygpu.theano as theano

    x, filters = theano.tensor.ftensor4s(2)
    y = theano.tensor.nnet.conv2d(x, filters)
    return [y.owner.op, theano.grad(y.sum(), x).owner.op]


def test_a_pickle():
    stored = pickle.loads((FOLDER / "arrays.pickle").read_bytes())
    for name, x in arrays().items():
        assert (stored[name].dtype, stored[name].tolist()) == (x.dtype, x.tolist())


def test_a_pickle_of_theanos_ops():
    pytest.importorskip("pytensor")
    forward, backward = pickle.loads((FOLDER / "theano_ops.pickle").read_bytes())
    import anygpu.theano as theano

    x, filters = theano.tensor.ftensor4s(2)
    y = forward(x, filters)
    run = theano.function([x, filters], [y, backward(x, filters, y)[0]])
    result, gradient = run(np.ones((1, 1, 2, 2), "f"), np.float32([[[[1, 2], [3, 4]]]]))
    assert (result.item(), gradient.ravel().tolist()) == (10, [40, 30, 20, 10])


def test_a_tensorflow_checkpoint():
    import anygpu.tf1 as tf

    with tf.Graph().as_default(), tf.Session() as session:
        variables = make_graph(tf)
        tf.train.Saver().restore(session, FOLDER / "model")
        assert [np.unique(x).item() for x in session.run(variables)] == list(range(len(variables)))


if __name__ == "__main__":
    import anygpu.tf1 as tf

    (FOLDER / "arrays.pickle").write_bytes(pickle.dumps(arrays()))
    (FOLDER / "theano_ops.pickle").write_bytes(pickle.dumps(theano_ops()))
    with tf.Session() as session:
        for number, variable in enumerate(make_graph(tf)):
            variable.load(np.full(variable.shape.as_list(), number), session)
        tf.train.Saver().save(session, str(FOLDER / "model"), write_state=False)
