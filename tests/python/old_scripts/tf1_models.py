"""Variables, layers, optimizers and input. Each case takes the module and a session."""

import functools
import tempfile

import numpy as np
from recording import numbers, record

CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def trained(tf, session, outputs, feeds, optimizer=None):
    """The variables' names, the outputs' static shapes, and ten steps from known weights."""
    outputs = tf.nest.flatten(outputs)
    loss = (
        sum(tf.reduce_mean(tf.square(y - 0.3)) for y in outputs)
        + tf.losses.get_regularization_loss()
    )
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        step = (optimizer or tf.train.GradientDescentOptimizer(0.05)).minimize(
            loss, tf.train.get_or_create_global_step()
        )
    session.run(tf.global_variables_initializer())
    for variable in tf.trainable_variables():
        variable.load(numbers(*variable.shape.as_list()) / 2, session)
    losses = [session.run([loss, step], feeds)[0] for _ in range(10)]
    variables = {each.name: each for each in tf.global_variables()}
    return [
        np.array(sorted(variables)),
        np.array([str(y.shape[1:]) for y in outputs]),
        losses,
        session.run(variables),
    ]


def fed(tf, *shape):
    x = tf.placeholder(tf.float32, [None, *shape[1:]])
    return x, {x: numbers(*shape)}


def optimizing(name, arguments, tf, session):
    x, feeds = fed(tf, 5, 3)
    return trained(
        tf, session, tf.layers.dense(x, 2, tf.tanh), feeds, getattr(tf.train, name)(**arguments)
    )


for _name, _arguments in [
    ("Momentum", {"momentum": 0.9}),
    ("Momentum", {"momentum": 0.9, "use_nesterov": True}),
    ("Adagrad", {}),
    ("Adadelta", {"epsilon": 1e-2}),
    ("Adam", {}),
    ("RMSProp", {"momentum": 0.5}),
    ("RMSProp", {"centered": True}),
    ("Ftrl", {"l1_regularization_strength": 0.01, "l2_regularization_strength": 0.1}),
]:
    CASES[" ".join([_name, *_arguments])] = functools.partial(
        optimizing, _name + "Optimizer", {"learning_rate": 0.05, **_arguments}
    )


@case
def layers(tf, session):
    (x, feeds), is_training = fed(tf, 3, 8, 8, 2), tf.placeholder(tf.bool)
    x = tf.layers.conv2d(
        x, 3, 3, padding="same", kernel_regularizer=tf.contrib.layers.l2_regularizer(0.1)
    )
    x = tf.layers.max_pooling2d(
        tf.layers.batch_normalization(x, momentum=0.8, training=is_training), 2, 2
    )
    x = tf.layers.separable_conv2d(
        tf.layers.conv2d_transpose(x, 2, 3, 2, activation=tf.nn.elu), 2, (2, 3)
    )
    flat = tf.layers.flatten(tf.layers.average_pooling2d(x, 3, 2, "same"))
    shared = tf.layers.Dense(2)
    y = tf.layers.batch_normalization(tf.layers.dense(flat, 4), momentum=0.8, training=True)
    return trained(tf, session, [x, shared(y), shared(-y)], {**feeds, is_training: True})


@case
def contrib_layers(tf, session):
    (x, feeds), contrib = fed(tf, 3, 6, 6, 2), tf.contrib.layers
    settings = {"decay": 0.5, "updates_collections": None}
    x = contrib.conv2d(x, 3, 3, 2, normalizer_fn=contrib.batch_norm, normalizer_params=settings)
    x = contrib.fully_connected(contrib.flatten(contrib.max_pool2d(x, 2, 1)), 4, None)
    return trained(tf, session, contrib.layer_norm(x), feeds)


@case
def dynamic_rnn(tf, session):
    (x, feeds), cells = fed(tf, 3, 5, 2), tf.nn.rnn_cell
    stack = cells.MultiRNNCell(
        [cells.LSTMCell(3, True, num_proj=2), cells.GRUCell(3), cells.BasicRNNCell(2)]
    )
    return trained(tf, session, tf.nn.dynamic_rnn(stack, x, [5, 2, 4], dtype=tf.float32), feeds)


@case
def static_and_bidirectional_rnn(tf, session):
    (x, feeds), cell = fed(tf, 3, 4, 2), tf.contrib.rnn.BasicLSTMCell
    both = tf.nn.bidirectional_dynamic_rnn(cell(2), cell(3), x, [4, 1, 3], dtype=tf.float32)
    steps = tf.nn.static_rnn(cell(2), tf.unstack(x, axis=1), dtype=tf.float32)
    return trained(tf, session, [both, steps], feeds)


@case
def averages_within_a_branch(tf, session):
    (x, feeds), is_training = fed(tf, 4, 3), tf.placeholder(tf.bool, [])
    y = tf.layers.dense(x, 2)
    average, mean = tf.train.ExponentialMovingAverage(0.5), tf.reduce_mean(y, 0, name="mean")

    def updated():
        with tf.control_dependencies([average.apply([mean])]):
            return tf.identity(mean)

    y -= tf.cond(is_training, updated, lambda: average.average(mean))
    return [
        trained(tf, session, y, {**feeds, is_training: True})[2:],
        session.run(y, {**feeds, is_training: False}),
    ]


@case
def scopes(tf, session):
    with tf.name_scope("outer"), tf.variable_scope("a", initializer=tf.ones_initializer()) as scope:
        made = [
            tf.get_variable("v", [2]),
            tf.Variable(1, name="v"),
            tf.constant(1, name="c"),
            tf.Variable(2),
        ]
    for _ in range(2):
        with tf.variable_scope("b", reuse=tf.AUTO_REUSE):
            tf.layers.dense(made[0][None], 1)
            made.append(tf.get_variable("w", [], tf.int32))
    with tf.variable_scope(scope, reuse=True):
        made.append(tf.get_variable("v"))
    template = tf.make_template(
        "t", lambda: tf.get_variable("u", initializer=made[0].initialized_value() * 2)
    )
    made += [template(), template()]
    session.run(tf.global_variables_initializer())
    return [np.array([x.name for x in made + tf.global_variables()]), session.run(made)]


@case
def assignments(tf, session):
    v, i = tf.Variable([1.0, 2, 3]), tf.Variable(0)
    with tf.control_dependencies([v.assign_add(v)]):
        after = v + 0
    counted = tf.while_loop(lambda n: n < 3, lambda n: n + 1 + 0 * tf.assign_add(i, 2), [0])
    session.run(tf.global_variables_initializer())
    steps = [
        after,
        tf.scatter_add(v, [0, 0], [1, 1]),
        tf.assign(v, [4, 5, 6]),
        tf.scatter_update(v, [2], [0]),
        counted,
        i,
    ]
    return [session.run(each) for each in steps]


@case
def metrics(tf, session):
    a, b = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32, [None])
    pairs = [
        getattr(tf.metrics, name)(a, b)
        for name in ("accuracy", "precision", "recall", "root_mean_squared_error")
    ]
    session.run(tf.local_variables_initializer())
    feeds = [{a: [1, 0, 1], b: [1, 1, 0]}, {a: [1, 1], b: [1, 0]}]
    return [session.run([update for _, update in pairs], each) for each in feeds] + session.run(
        [value for value, _ in pairs]
    )


def all_of(tf, session, element):
    found = []
    while True:
        try:
            found.append(session.run(element))
        except tf.errors.OutOfRangeError:
            return found


@case
def datasets(tf, session):
    data = tf.data.Dataset
    rows = data.from_tensor_slices(({"x": numbers(7, 2)}, np.arange(7)))
    ragged = data.from_generator(lambda: ([1] * n for n in (1, 3, 2)), tf.int32, [None])
    pipelines = [
        rows.map(lambda row, n: (row["x"] * tf.to_float(n), n % 2)).repeat(2).batch(4).prefetch(1),
        rows.filter(lambda _, n: n > 2).skip(1).take(2).cache().repeat(2),
        data.zip((data.range(3), ragged.map(lambda x: x * 2))).padded_batch(2, ([], [None])),
        data.range(1, 4)
        .interleave(lambda n: data.from_tensors(n).repeat(n + 1), 2, 2)
        .batch(3, True),
        data.range(4)
        .map(lambda n: tf.py_func(lambda i: b"%d" % i, [n], tf.string))
        .concatenate(data.from_tensors("end")),
    ]
    return [all_of(tf, session, each.make_one_shot_iterator().get_next()) for each in pipelines]


@case
def iterators(tf, session):
    x, handle = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.string, [])
    data = tf.data.Dataset.from_tensor_slices(x).batch(2)
    own = data.make_initializable_iterator()
    element = tf.data.Iterator.from_string_handle(
        handle, data.output_types, data.output_shapes
    ).get_next()
    found = []
    for size in (3, 4):
        session.run(own.initializer, {x: numbers(size)})
        found += [
            session.run(element, {handle: session.run(own.string_handle())}) for _ in range(2)
        ]
    return found


@case
def files(tf, session):
    with tempfile.TemporaryDirectory() as folder:
        with tf.gfile.GFile(folder + "/table", "w") as file:
            file.write('a,b,c\n1,2.5,x\n3,,"y,z"\n5,6,w\n')
        with tf.python_io.TFRecordWriter(folder + "/records") as writer:
            for i in range(5):
                features = {
                    "n": tf.train.Feature(int64_list=tf.train.Int64List(value=[i, -i])),
                    "raw": tf.train.Feature(bytes_list=tf.train.BytesList(value=[bytes([i, 0])])),
                }
                writer.write(
                    tf.train.Example(
                        features=tf.train.Features(feature=features)
                    ).SerializeToString()
                )

        def read(reader, name):
            return reader.read(tf.train.string_input_producer([folder + name], 2))[1]

        wanted = {
            "n": tf.FixedLenFeature([2], tf.int64),
            "raw": tf.FixedLenFeature([], tf.string),
            "f": tf.FixedLenFeature([], tf.float32, 2.0),
        }
        parsed = tf.parse_single_example(read(tf.TFRecordReader(), "/records"), wanted)
        batches = [
            tf.train.batch(
                tf.decode_csv(read(tf.TextLineReader(1), "/table"), [[0], [9.0], [""]]),
                4,
                allow_smaller_final_batch=True,
            ),
            tf.train.batch(
                [
                    parsed["n"] * 2,
                    parsed["f"],
                    tf.reshape(tf.decode_raw(parsed["raw"], tf.uint8), [2]),
                ],
                3,
            ),
            tf.decode_raw(read(tf.FixedLengthRecordReader(4, 2, 9), "/table"), tf.int16),
            tf.train.batch(tf.train.slice_input_producer([numbers(3, 2)], 1, False), 2),
        ]
        session.run(tf.local_variables_initializer())
        coordinator = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(session, coordinator)
        found = [all_of(tf, session, each) for each in batches]
        coordinator.request_stop()
        coordinator.join(threads)
        return found


@case
def queues(tf, session):
    queue, counter = tf.FIFOQueue(2, [tf.int32], [[]]), tf.train.range_input_producer(5, 1, False)
    tf.train.add_queue_runner(tf.train.QueueRunner(queue, [queue.enqueue(counter.dequeue() * 3)]))
    session.run(tf.local_variables_initializer())
    tf.train.start_queue_runners(session)
    return all_of(tf, session, queue.dequeue_up_to(3))


def run(tf, function):
    with tf.Graph().as_default(), tf.Session() as session:
        return function(tf, session)


def outcome(tf, function):
    """The result, or the kind of error. A mistake may show when the graph is built, or when run."""
    try:
        return run(tf, function)
    except (ValueError, TypeError, tf.errors.InvalidArgumentError):
        return np.array("a mistake")
    except (RuntimeError, tf.errors.OpError) as error:
        return np.array(type(error).__name__)


if __name__ == "__main__":
    import tensorflow

    record(CASES, functools.partial(run, tensorflow), __file__)
