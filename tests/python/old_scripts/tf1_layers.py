"""The arguments of layers, cells, scopes, losses and metrics, one small case for each."""

import functools

import numpy as np
from recording import numbers, record
from tf1_models import fed, outcome, trained

CASES = {}


def model(name, shape, build):
    """Ten steps of training. `build` takes the module, the input and a flag that is fed as true."""

    def case(tf, session):
        (x, feeds), flag = fed(tf, *shape), tf.placeholder(tf.bool, [])
        outputs = build(tf, x, flag)
        found = trained(tf, session, outputs, {**feeds, flag: True})
        idle = [session.run(tf.nest.flatten(outputs), {**feeds, flag: False})]
        session.run(tf.get_collection("update_ops"), {**feeds, flag: False})
        order = np.array([each.name for each in tf.trainable_variables() + tf.model_variables()])
        return [found, idle, order, session.run(sorted(tf.global_variables(), key=str))]

    CASES[name] = case


def values(name, build):
    """`build` takes the module, and a function that feeds a value of unknown shape."""

    def case(tf, session):
        feeds = {}

        def feed(value, dtype="float32", has_rank=False):
            tensor = tf.placeholder(dtype, [None] * np.ndim(value) if has_rank else None)
            feeds[tensor] = value
            return tensor

        results = build(tf, feed)
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        return [
            session.run(x, feeds) if hasattr(x, "graph") else np.array(x)
            for x in (results if isinstance(results, list) else [results])
        ]

    CASES[name] = case


def names(items):
    return np.array([each.name for each in items], object)


def l2(tf, scale=0.1):
    return tf.contrib.layers.l2_regularizer(scale)


ROWS, STEPS, IMAGES = (6, 3), (3, 5, 2), (2, 4, 3, 2)

for _name, _shape, _options in [
    ("matrices", ROWS, {}),
    ("sequences", STEPS, {"axis": 1}),
    ("images", IMAGES, {"epsilon": 1e-8}),
    ("not fused", IMAGES, {"fused": False, "center": False}),
    ("two axes", IMAGES, {"axis": [1, 3]}),
    ("frozen", IMAGES, {"trainable": False}),
    ("renorm", IMAGES, {"renorm": True, "renorm_momentum": 0.6}),
    ("clipped", ROWS, {"renorm": True, "renorm_clipping": {"rmax": 1.01, "dmax": 0.01}}),
    ("virtual", ROWS, {"virtual_batch_size": 3}),
    ("adjusted", ROWS, {"adjustment": True}),
]:

    def _normalized(tf, x, flag, options=_options):
        if "adjustment" in options:
            options = {"adjustment": lambda shape: (tf.fill(shape[-1:], 2.0), tf.ones(shape[-1:]))}
        x = x * (1 + tf.Variable(numbers(int(x.shape[-1])))) + tf.Variable(0.0)
        return tf.layers.batch_normalization(x, momentum=0.7, training=flag, **options)

    model(f"batch_normalization {_name}", _shape, _normalized)

for _name, _shape, _options in [
    ("matrices", ROWS, {"scale": True}),
    ("not fused", ROWS, {"scale": True, "fused": False}),
    ("sequences", STEPS, {"updates_collections": None}),
    ("images", IMAGES, {"scale": True}),
    ("channels first", IMAGES, {"fused": False, "data_format": "NCHW"}),
    ("debiased", IMAGES, {"zero_debias_moving_mean": True}),
    ("frozen", ROWS, {"trainable": False}),
    ("weighted", ROWS, {"batch_weights": np.float32([1, 2, 0, 1, 3, 1]), "scale": True}),
    ("renorm", ROWS, {"renorm": True, "renorm_decay": 0.5}),
]:

    def _contrib_normalized(tf, x, flag, options=_options):
        return tf.contrib.layers.batch_norm(
            x * (1 + tf.Variable(numbers(int(x.shape[-1])))),
            0.7,
            param_initializers={"moving_mean": tf.ones_initializer()},
            param_regularizers={"beta": l2(tf)},
            is_training=flag,
            **options,
        )

    model(f"batch_norm {_name}", _shape, _contrib_normalized)

model(
    "dense in TensorFlow's order",
    STEPS,
    lambda tf, x, _: tf.layers.dense(
        x, 2, "tanh", True, "he_normal", None, l2(tf), "l1", l2(tf), lambda w: w * 0.9
    ),
)
model(
    "convolutions in one dimension",
    STEPS,
    lambda tf, x, _: [
        tf.layers.conv1d(x, 2, 2, 1, "causal", "channels_last", 2, None, False),
        tf.layers.separable_conv1d(x, 2, 2, 2, "same", "channels_last", 1, 2, tf.tanh),
        tf.layers.average_pooling1d(x, 2, 2, "same"),
        tf.layers.MaxPooling1D(1, 2, data_format="channels_first")(x),
    ],
)
model(
    "volumes",
    (2, 3, 2, 3, 2),
    lambda tf, x, _: [
        tf.layers.max_pooling3d(tf.layers.conv3d(x, 2, (2, 1, 2), padding="same"), 2, 1),
        tf.layers.average_pooling3d(tf.layers.conv3d_transpose(x, 1, 2, (1, 2, 1)), 2, 2, "same"),
        tf.layers.batch_normalization(x, training=True),
    ],
)
model(
    "contrib in TensorFlow's order",
    IMAGES,
    lambda tf, x, _: [
        tf.contrib.layers.conv2d(x, 2, 2, 1, "SAME", "NHWC", 2, tf.tanh, scope="a"),
        tf.contrib.layers.conv2d_transpose(x, 1, (1, 3), 2, "VALID", "NHWC", None),
        tf.contrib.layers.layer_norm(x, begin_norm_axis=-2, begin_params_axis=2),
        tf.contrib.layers.fully_connected(x, 2, None, tf.contrib.layers.layer_norm),
    ],
)


def _regularized_twice(tf, x, _):
    with tf.variable_scope("a", regularizer=l2(tf, 0.3)):
        return tf.layers.dense(x, 2, kernel_regularizer=l2(tf))


def _wrapped_cells(tf, x, _):
    cells = tf.nn.rnn_cell
    inner = cells.LSTMCell(3, True, 0.2, None, 2, 0.1, None, None, 0.5, False, "relu")
    residual = cells.ResidualWrapper(cells.GRUCell(2), lambda a, b: a - b)
    stack = cells.MultiRNNCell([cells.DropoutWrapper(inner), residual], False)
    cell = tf.contrib.rnn.OutputProjectionWrapper(stack, 1)
    return tf.nn.dynamic_rnn(cell, x, [7, 0, 3], dtype=tf.float32)


def _own_cell(tf, x, _):
    class Counting(tf.nn.rnn_cell.RNNCell):
        state_size = output_size = 2

        def zero_state(self, batch_size, dtype):
            return tf.ones([batch_size, 2], dtype)

        def call(self, inputs, state):
            return (tf.layers.dense(inputs + state, 2, tf.tanh, name="mix"),) * 2

    stack = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.DropoutWrapper(Counting()), Counting()])
    return tf.nn.static_rnn(stack, tf.unstack(x, axis=1)[:2], dtype=tf.float32)


model("a scope's regularizer and a layer's", ROWS, _regularized_twice)
model("wrapped cells", STEPS, _wrapped_cells)
model("a cell with its own first state", STEPS, _own_cell)


def _layer_objects(tf, _):
    x, dense = tf.ones([1, 2]), tf.layers.Dense(3, kernel_regularizer=l2(tf))
    frozen, cell = tf.layers.Dense(1, trainable=False, name="f"), tf.nn.rnn_cell.GRUCell(2)
    with tf.name_scope("tower"):
        outputs = [dense(x), frozen(x), cell(x, x)[0]]
        tf.layers.batch_normalization(x, training=True, name="norm")
    with tf.variable_scope("dense"):
        tf.get_variable("stranger", [1], regularizer=l2(tf))
    return [
        np.array([dense.name, frozen.name, dense.scope_name, dense.dtype, outputs[0].name], object),
        names([dense.kernel, *dense.variables, *frozen.non_trainable_weights, *cell.weights]),
        [len(frozen.trainable_variables), len(tf.get_collection("update_ops", "tower/norm"))],
        [len(tf.losses.get_regularization_losses(each)) for each in ("tower/dense", "dense/")],
    ]


def _custom_getters(tf, _):
    def scaled(factor):
        def getter(get, name, **options):
            return get(name, **options) * factor + (1 if options["trainable"] else 0)

        return getter

    with tf.variable_scope("a", custom_getter=scaled(2)):  # noqa: SIM117
        with tf.variable_scope("b", custom_getter=scaled(5)):
            return tf.get_variable("v", initializer=1.0)


def _templates(tf, _):
    def make():
        return tf.get_variable("v", [])

    early, late = tf.make_template("t", make, True), tf.make_template("t", make)
    unique = tf.make_template("t", make, unique_name_="u")
    with tf.variable_scope("s"):
        return names([late(), early(), unique(), early()])


def _averages(tf, _):
    with tf.variable_scope("s"):
        v, mean = tf.Variable(2.0, name="v"), tf.get_variable("m", initializer=5.0)
        average = tf.train.ExponentialMovingAverage(0.9, 3, zero_debias=True)
        doubled = tf.multiply(v, 2, name="doubled")
        step = average.apply([v, doubled])
    restored = sorted(average.variables_to_restore([])) + sorted(average.variables_to_restore())
    return [step, step, average.average(doubled), mean, np.array(restored, object)]


def _collections(tf, _):
    layers, x = tf.contrib.layers, tf.ones([1, 2, 2, 1])
    layers.conv2d(x, 1, 1, variables_collections={"biases": ["b"]}, outputs_collections="out")
    layers.batch_norm(x, variables_collections=["b"], updates_collections="mine")
    layers.flatten(layers.avg_pool2d(x, 2, outputs_collections="out"), "out")
    return [names(tf.get_collection("b")), [len(tf.get_collection(x)) for x in ("out", "mine")]]


def _state_dropout(tf, _):
    cells, x = tf.nn.rnn_cell, tf.ones([2, 3, 1])
    inner = cells.LSTMCell(200, initializer=tf.constant_initializer(0.01))
    plain = cells.DropoutWrapper(inner, 1.0, 1.0, 0.5)
    c, h = tf.nn.dynamic_rnn(plain, x, dtype=tf.float32)[1]
    same = cells.DropoutWrapper(inner, 1.0, 0.5, variational_recurrent=True, dtype=tf.float32)
    dropped = tf.equal(tf.nn.dynamic_rnn(same, x, dtype=tf.float32)[0], 0)
    return [
        *(tf.reduce_any(each) for each in (tf.equal(c, 0), tf.equal(h, 0), dropped)),
        tf.reduce_all(tf.equal(dropped, dropped[:1, :1])),
    ]


def _reused(tf, **options):
    with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
        return [tf.get_variable("v", [1]), tf.get_variable("v", **options)]


def _twice(function):
    return [function(), function()]


A, B, W = numbers(3, 3), numbers(3, 3, seed=1), np.float32([1, 0, 2])
LABELS, SCORES, MASK = [[0, 2], [1, 1]], numbers(2, 2, 3), np.float32([[1, 0.5], [2, 0]])


def _sequence_loss(tf, *arguments, labels=LABELS, mask=MASK):
    given = (tf.constant(each) for each in (SCORES, labels, mask))
    return tf.contrib.seq2seq.sequence_loss(*given, *arguments)


def _metric(tf, name, *arguments):
    value, update = getattr(tf.metrics, name)(*arguments)
    return [update, update, value, names(tf.local_variables())]


def _rnn(tf, lengths):
    cell = tf.nn.rnn_cell.BasicRNNCell(1)
    return tf.shape(tf.nn.dynamic_rnn(cell, tf.ones([2, 2, 1]), lengths, dtype=tf.float32)[0] > 0)


for _name, _build in {
    "layer objects": _layer_objects,
    "custom getters": _custom_getters,
    "templates": _templates,
    "averages": _averages,
    "collections of contrib": _collections,
    "dropout of states": _state_dropout,
    "half precision keeps wide moments": lambda tf, _: [
        tf.layers.batch_normalization(tf.ones([2, 1], tf.float16), training=True),
        *tf.global_variables(),
    ],
    "a bias without initializer is random": lambda tf, _: tf.reduce_any(
        tf.layers.dense(tf.zeros([1, 1]), 50, bias_initializer=None) > 0
    ),
    "unit scaling of a vector": lambda tf, _: (
        tf.reduce_max(tf.uniform_unit_scaling_initializer()([400])) > 1
    ),
    "flatten": lambda tf, _: [
        tf.layers.flatten(numbers(2, 2, 3), None, "channels_first"),
        tf.layers.flatten(W),
    ],
    "channels first": lambda tf, _: [
        layer(tf.ones([1, 2, 5, 4]), 3, 2, 2, data_format="channels_first").shape.as_list()
        for layer in (tf.layers.conv2d, tf.layers.conv2d_transpose, tf.layers.separable_conv2d)
    ],
    "initializers of other types": lambda tf, _: [
        tf.get_variable("a", [2], initializer=tf.constant_initializer(np.float64([1.5, 2]))),
        tf.get_variable("b", [2], tf.bool),
        tf.get_variable("c", [1], initializer=lambda shape, dtype, partition_info: tf.ones(shape)),
        tf.get_variable("d", initializer=np.int64([3])),
    ],
    "unknown data_format": lambda tf, _: tf.layers.conv2d(tf.ones(IMAGES), 1, 1, 1, "same", "NCHW"),
    "convolution of the wrong rank": lambda tf, _: tf.layers.conv2d(tf.ones(STEPS), 1, 1),
    "pooling of the wrong rank": lambda tf, _: tf.layers.max_pooling2d(tf.ones(STEPS), 2, 2),
    "strides with dilation": lambda tf, _: tf.layers.conv1d(
        tf.ones(STEPS), 1, 2, 2, dilation_rate=2
    ),
    "dense of a vector": lambda tf, _: tf.layers.dense(tf.ones([3]), 1),
    "dense of integers": lambda tf, _: tf.layers.dense(tf.ones([1, 3], tf.int32), 1),
    "unknown option": lambda tf, _: tf.layers.dense(tf.ones([1, 3]), 1, weights_regularizer=abs),
    "reuse without a name": lambda tf, _: tf.contrib.layers.linear(tf.ones([1, 1]), 1, reuse=True),
    "reuse with another type": lambda tf, _: _reused(tf, dtype=tf.float64),
    "a value and a shape": lambda tf, _: tf.get_variable("v", [2], initializer=[1.0, 2, 3]),
    "a value of another type": lambda tf, _: tf.get_variable("v", None, tf.float32, [1, 2]),
    "a template with tf.Variable": lambda tf, _: _twice(
        tf.make_template("t", lambda: tf.Variable(1.0))
    ),
    "verify_shape": lambda tf, _: tf.constant_initializer([1, 2], verify_shape=True)([4]),
    "unknown distribution": lambda tf, _: tf.variance_scaling_initializer(1, "fan_in", "gauss")(
        [1]
    ),
    "identity of three axes": lambda tf, _: tf.initializers.identity()([2, 2, 2]),
    "a regularizer of 0": lambda tf, _: str(l2(tf, 0.0)(tf.ones([1]))),
    "a negative regularizer": lambda tf, _: l2(tf, -1.0)(tf.ones([1])),
    "a second global step": lambda tf, _: _twice(tf.train.create_global_step),
    "a global step of floats": lambda tf, _: (
        tf.Variable(0.0, name="global_step") + tf.train.get_global_step()
    ),
    "an average of integers": lambda tf, _: tf.train.ExponentialMovingAverage(0.5).apply(
        [tf.Variable(1)]
    ),
    "schedules": lambda tf, _: [
        tf.train.exponential_decay(0.5, 7, 3, 0.9, True),
        tf.train.natural_exp_decay(0.5, 7, 3, 0.9),
        tf.train.inverse_time_decay(0.5, 7, 3, 0.9, True),
        tf.train.polynomial_decay(0.5, 7, 3, 0.1, 2, True),
        tf.train.cosine_decay(0.5, 2, 3, 0.1),
        *(tf.train.piecewise_constant(step, [2, 4], [1.0, 2.0, 3.0]) for step in (2, 3, 5)),
    ],
    "assign_add does not broadcast": lambda tf, feed: tf.Variable(W).assign_add(feed([1])),
    "scatter": lambda tf, _: [
        tf.scatter_update(tf.Variable(W), [0, 0], [5.0, 6]),
        tf.scatter_sub(tf.Variable(A), [[2, 0]], 1.0),
    ],
    "scatter does not broadcast": lambda tf, feed: tf.scatter_add(tf.Variable(A), [0, 1], feed(W)),
    "scatter past the end": lambda tf, _: tf.scatter_add(tf.Variable(W), [3], [1.0]),
    "scatter before the start": lambda tf, _: tf.scatter_update(tf.Variable(W), [-1], [1.0]),
    "one length for all sequences": lambda tf, _: _rnn(tf, 1),
    "losses in TensorFlow's order": lambda tf, _: [
        tf.losses.mean_squared_error(A, B, W[:, None], "a", "mine", "weighted_mean"),
        tf.losses.huber_loss(A, B, W[None], tf.constant(0.3), "b", "mine", "none"),
        tf.losses.log_loss(A > 0, abs(B), 2, 0.1, "c", None, "weighted_sum_over_batch_size"),
        tf.losses.hinge_loss(A > 0, B, W[None], reduction="weighted_sum"),
        tf.losses.absolute_difference(A, B, 0),
        tf.losses.sigmoid_cross_entropy(A > 0, B, W[None], 0.2),
        tf.losses.softmax_cross_entropy(np.eye(3), B, W, 0.2),
        tf.losses.compute_weighted_loss([3, 5], [0.5, 1.5], reduction="weighted_sum"),
        [len(tf.losses.get_losses(x, key)) for x, key in (("a", "mine"), ("hinge_loss", "losses"))],
    ],
    "sparse labels in a column": lambda tf, feed: [
        tf.losses.sparse_softmax_cross_entropy([[0], [2], [1]], A, W[:, None]),
        tf.losses.sparse_softmax_cross_entropy(feed([[0], [2], [1]], "int32"), A, feed(W[:, None])),
    ],
    "weights with too few axes": lambda tf, _: tf.losses.mean_squared_error(A, B, W),
    "fed weights with too few axes": lambda tf, feed: tf.losses.huber_loss(A, B, feed(W)),
    "one-hot labels that broadcast": lambda tf, _: tf.losses.softmax_cross_entropy(W[None], A),
    "unknown reduction": lambda tf, _: tf.losses.hinge_loss(A, B, reduction="mean"),
    "a label past the classes": lambda tf, _: tf.losses.sparse_softmax_cross_entropy([0, 3, 1], A),
    "a negative label": lambda tf, _: tf.losses.sparse_softmax_cross_entropy([0, -1, 1], A, W),
    "sequence_loss": lambda tf, _: [
        _sequence_loss(tf),
        _sequence_loss(tf, False),
        _sequence_loss(tf, False, False),
        _sequence_loss(tf, False, False, True, True),
        _sequence_loss(tf, False, False, True),
        _sequence_loss(tf, False, True, True),
        _sequence_loss(tf, True, True, False, False, lambda labels, logits: logits[:, 0]),
    ],
    "a target past the classes": lambda tf, _: _sequence_loss(tf, labels=[[0, 3], [1, 1]]),
    "sequence weights of one axis": lambda tf, _: _sequence_loss(tf, mask=MASK[0]),
    "mean with a weight for each row": lambda tf, _: _metric(tf, "mean", A, W),
    "mean with fed weights": lambda tf, feed: _metric(tf, "mean", feed(A), feed(W)),
    "accuracy of a column": lambda tf, feed: _metric(
        tf, "accuracy", feed(W[:, None]), [1, 0, 1], W
    ),
    "accuracy of strings": lambda tf, _: _metric(tf, "accuracy", ["a", "b"], ["a", "c"]),
    "accuracy of other shapes": lambda tf, _: _metric(tf, "accuracy", A[:2], A[:, :2]),
    "precision": lambda tf, _: _metric(tf, "precision", A > 0, B > 0, W),
    "recall": lambda tf, _: _metric(tf, "recall", A > 0, B > 0, W[None]),
    "mean_absolute_error": lambda tf, _: _metric(tf, "mean_absolute_error", [2**30], [2**30 + 1]),
    "collections of metrics": lambda tf, _: [
        *tf.metrics.root_mean_squared_error(A, B, None, ["values"], ["updates"], "e")[::-1],
        [len(tf.get_collection(key)) for key in ("values", "updates")],
        names(tf.local_variables()),
    ],
}.items():
    values(_name, _build)


if __name__ == "__main__":
    import tensorflow

    record(CASES, functools.partial(outcome, tensorflow), __file__)
