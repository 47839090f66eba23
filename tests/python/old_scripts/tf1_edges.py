"""Evaluates the expressions of tf1_edges.txt. Each line there is `expression => result`.

To add a case, write its expression and run this file with the Python that has TensorFlow 1.14.
"""

import json
from pathlib import Path

import numpy as np
from recording import digest, numbers

TABLE = Path(__file__).with_suffix(".txt")
ARROW = " => "
MISTAKES = ValueError, TypeError, LookupError, RuntimeError, OverflowError, AssertionError


class Names(dict):
    """What an expression may use. `x` and its like are fed, and their sizes are unknown."""

    def __init__(self, tf, session):
        self.tf, self.session, self.feeds = tf, session, {}
        self.update(tf=tf, nn=tf.nn, image=tf.image, train=tf.train, np=np, numbers=numbers)
        self.update(nan=np.nan, inf=np.inf, fed=self.fed, grad=self.grad, run=self.run)
        self.update(fit=self.fit, named=self.named, after_failure=self.after_failure)
        self.update(look=tf.nn.embedding_lookup, total=tf.reduce_sum)
        self.update(x=self.fed([[1.0, -2, 3], [0.5, 0, -1]]), v=self.fed([3.0, -1, 2]))
        self.update(n=self.fed([2, 0, 2]), wide=self.fed([2**53 + 1, 2**24 + 1, -(2**40) - 3]))
        self.update(im=self.fed(numbers(1, 4, 5, 2), [None, 4, 5, 2]))
        self.update(started=self.started, sparse=self.sparse, twice=self.twice, m=tf.metrics)
        self.update(rgb=self.fed(numbers(2, 2, 3) / 2 + 0.5, [2, 2, 3]))

    def fed(self, value, shape="rank", dtype=None):
        dtype = dtype or self.tf.convert_to_tensor(value).dtype
        tensor = self.tf.placeholder(dtype, [None] * np.ndim(value) if shape == "rank" else shape)
        self.feeds[tensor] = value
        return tensor

    def sparse(self, dense, shape=None):
        """A fed SparseTensor with the elements that are not zero."""
        values = self.session.run(self.tf.convert_to_tensor(dense))
        tensor = self.tf.sparse_placeholder(values.dtype, shape or [None] * values.ndim)
        parts = np.argwhere(values), values[values != 0], values.shape
        self.feeds.update(zip([tensor.indices, tensor.values, tensor.dense_shape], parts))  # noqa: B905
        return tensor

    def started(self, nested):
        tf = self.tf
        self.session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        self.session.run(tf.tables_initializer())
        return nested

    def twice(self, metric):
        """A metric's second update, and then its value."""
        value, update = self.started(metric)
        return [self.run(update), self.run(update), value][1:]

    def run(self, nested):
        """All but tensors and slices stay as they are."""
        if isinstance(nested, self.tf.SparseTensor):
            return list(self.session.run(nested, self.feeds))
        if isinstance(nested, self.tf.IndexedSlices):
            return ["slices", *self.session.run(nested, self.feeds)[:2]]
        if isinstance(nested, (list, tuple)):
            return [self.run(each) for each in nested]
        if isinstance(nested, (self.tf.Tensor, self.tf.Variable, self.tf.Operation)):
            value = self.session.run(nested, self.feeds)
            if value is not None:
                nested.shape.assert_is_compatible_with(np.shape(value))
            return self.run(value)
        return "None" if nested is None else nested

    def grad(self, function, *values):
        """The result, and the gradients of a weighted sum of it."""
        tf = self.tf
        inputs = [each if isinstance(each, tf.Tensor) else self.fed(each) for each in values]
        result = function(*inputs)
        weights = tf.reshape(tf.range(tf.size(result)) % 3 + 1, tf.shape(result))
        return [result, tf.gradients(result, inputs, [tf.cast(weights, result.dtype)])]

    def fit(self, optimizer, rows, clip=None, shape=(4, 2)):
        """A table and the optimizer's state after three steps with different ids."""
        tf = self.tf
        table, ids = tf.Variable(numbers(*shape)), tf.placeholder(tf.int32, [None])
        loss = tf.reduce_sum(tf.square(rows(table, ids) - 1.5))
        gradient = optimizer.compute_gradients(loss)[0][0]
        step = optimizer.apply_gradients([(clip(gradient) if clip else gradient, table)])
        self.session.run(tf.global_variables_initializer())
        for batch in [1, 0, 1], [2, 2, 2], [1, 1, 2]:
            self.session.run(step, {**self.feeds, ids: batch})
        variables = sorted(tf.global_variables(), key=lambda each: each.name)
        return [" ".join(each.op.name for each in variables), variables]

    def after_failure(self, loss):
        """The variables, after a step of training that must fail."""
        tf = self.tf
        table, count = tf.Variable(numbers(4, 2)), tf.Variable(0)
        step = tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss(table), count)
        self.session.run(tf.global_variables_initializer())
        try:
            self.session.run(step, self.feeds)
        except tf.errors.InvalidArgumentError:
            return tf.global_variables()
        return "no failure"

    def named(self, _, name="y:0"):
        return self.session.graph.get_tensor_by_name(name)


def listing(nested):
    """Small arrays whole, with exact integers."""
    if isinstance(nested, list):
        return [each for item in nested for each in listing(item)]
    x = np.asarray(nested)
    if x.dtype.kind in "OSU" or x.size > 12:
        return digest(x)
    flat = x.ravel().tolist()
    flat = [float(f"{each:.6g}") for each in flat] if x.dtype.kind == "f" else flat
    return [[x.dtype.name, list(x.shape), flat]]


def evaluate(tf, expression):
    with tf.Graph().as_default(), tf.Session() as session:
        names = Names(tf, session)
        return listing(names.run(eval(expression, dict(names))))


def cases():
    """For each, its section, its expression, and a listing or the name of an exception."""
    section = ""
    for line in TABLE.read_text().splitlines():
        if line.startswith("#"):
            section = line.lstrip("# ")
        elif line:
            expression, _, result = line.partition(ARROW)
            yield section, expression, json.loads(result)


def record(tf):
    def completed(line):
        if not line or line.startswith("#") or ARROW in line:
            return line
        try:
            result = evaluate(tf, line)
        except (*MISTAKES, tf.errors.OpError) as error:
            result = type(error).__name__
        return line + ARROW + json.dumps(result, separators=(",", ":"))

    TABLE.write_text("".join(completed(line) + "\n" for line in TABLE.read_text().splitlines()))


if __name__ == "__main__":
    import tensorflow

    record(tensorflow)
