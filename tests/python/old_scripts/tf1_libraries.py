"""TensorFlow's libraries: slim, seq2seq, estimators and more. A case takes tf and a session."""

import functools
import tempfile

import numpy as np
from recording import numbers, record
from tf1_models import all_of, fed, run, trained

CASES = {}
IDS, LENGTHS = np.array([[1, 4, 2, 0], [3, 3, 1, 2], [2, 0, 0, 0]]), np.int32([3, 4, 1])


def case(function):
    CASES[function.__name__] = function
    return function


def with_known_weights(tf, session):
    session.run(tf.global_variables_initializer())
    for variable in tf.trainable_variables():
        variable.load(numbers(*variable.shape.as_list()), session)


@case
def slim_layers(tf, session):
    slim, (x, feeds) = tf.contrib.slim, fed(tf, 3, 8, 8, 2)
    options = {"normalizer_fn": slim.batch_norm, "weights_regularizer": slim.l2_regularizer(0.01)}
    with slim.arg_scope([slim.conv2d, slim.separable_conv2d], **options):
        x = slim.repeat(x, 2, slim.conv2d, 3, [3, 3], scope="c")
        x = slim.separable_conv2d(slim.max_pool2d(x, 2), None, 3, depth_multiplier=2)
    x = tf.contrib.layers.group_norm(tf.contrib.layers.instance_norm(x), 2)
    x = slim.stack(slim.flatten(slim.conv2d_transpose(x, 2, 2, 2)), slim.fully_connected, [5, 4])
    names = [each.op.name for each in slim.get_variables_to_restore(exclude=["c"])]
    return [trained(tf, session, x, feeds), np.array(names)]


@case
def slim_trains_and_evaluates(tf, session):
    slim, x = tf.contrib.slim, tf.constant(numbers(4, 3))
    y = slim.fully_connected(x, 2, None, weights_initializer=tf.ones_initializer())
    loss = tf.losses.mean_squared_error(x[:, 1:], y)
    tf.summary.scalar("loss", loss)
    step = slim.learning.create_train_op(loss, tf.train.AdamOptimizer(0.1), clip_gradient_norm=1.0)
    value, update = slim.metrics.streaming_mean_absolute_error(y, x[:, 1:])
    with tempfile.TemporaryDirectory() as folder:
        last = slim.learning.train(step, folder, number_of_steps=5)
        tf.get_default_graph()._unsafe_unfinalize()
        path = tf.train.latest_checkpoint(folder)
        return last, slim.evaluation.evaluate_once(
            "", path, folder, 2, None, None, update, None, value
        )


@case
def contrib_training(tf, session):
    loss = tf.square(tf.Variable(3.0))
    step = tf.contrib.training.create_train_op(loss, tf.train.GradientDescentOptimizer(0.1))
    other = tf.contrib.layers.optimize_loss(
        loss, tf.train.get_global_step(), 0.1, "SGD", clip_gradients=1.0
    )
    with tempfile.TemporaryDirectory() as folder:
        return [
            tf.contrib.training.train(each, folder, hooks=[tf.train.StopAtStepHook(3)])
            for each in (step, other)
        ]


@case
def hparams(tf, session):
    given = tf.contrib.training.HParams(rate=0.1, sizes=[1, 2], name="a", is_deep=False)
    given.parse("rate=2,sizes=[3, 4,5],name=b c,is_deep=true").parse_json('{"rate": 3}')
    given.add_hparam("more", None)
    return np.array([given.to_json(sort_keys=True), str(given), str("rate" in given)])


@case
def supervisor(tf, session):
    count, found = tf.Variable(0, name="global_step"), []
    with tf.device(tf.train.replica_device_setter(1, "/job:localhost", "/cpu:0")):
        other = tf.Variable(1.0)
        step = tf.group(count.assign_add(1), other.assign(other * 2))
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(2):
            supervising = tf.train.Supervisor(logdir=folder, save_model_secs=0)
            with supervising.managed_session() as managed:
                managed.run(step)
                supervising.saver.save(managed, supervising.save_path, count)
                found.append(managed.run([count, other]))
    return found, np.array([other.device, step.device])


def attending(name, options, tf, session):
    seq2seq, (memory, feeds) = tf.contrib.seq2seq, fed(tf, 3, 5, 4)
    table, lengths = tf.get_variable("table", [5, 3]), tf.constant([5, 2, 4])
    projection = tf.layers.Dense(5, name="projection")

    def cell(width=1):
        tiled = (seq2seq.tile_batch(each, width) for each in (memory, lengths))
        mechanism = getattr(seq2seq, name)(4, *tiled, **options)
        inner = seq2seq.AttentionWrapper(tf.nn.rnn_cell.LSTMCell(4), mechanism, 3, width == 1)
        return inner, inner.zero_state(3 * width, tf.float32)

    def basic(helper, **settings):
        inner, state = cell()
        return seq2seq.dynamic_decode(
            seq2seq.BasicDecoder(inner, helper, state, projection), **settings
        )

    with tf.variable_scope("model"):
        helper = seq2seq.TrainingHelper(tf.nn.embedding_lookup(table, IDS), LENGTHS)
        taught, state, _ = basic(helper, impute_finished=True)
    with tf.variable_scope("model", reuse=True):
        greedy, _, greedy_lengths = basic(
            seq2seq.GreedyEmbeddingHelper(table, [1, 2, 3], 0), maximum_iterations=4
        )
    with tf.variable_scope("model", reuse=True):
        inner, first = cell(2)
        search = seq2seq.BeamSearchDecoder(inner, table, [1, 2, 3], 2, first, 2, projection, 0.6)
        beams, last, beam_lengths = seq2seq.dynamic_decode(search, maximum_iterations=5)
    with_known_weights(tf, session)
    history = state.alignment_history.stack()
    before = session.run(
        [taught, history, greedy, greedy_lengths, beams, last.lengths, beam_lengths], feeds
    )
    return [before, trained(tf, session, tf.reshape(taught.rnn_output, [-1, 5]), feeds)]


for _name, _options in (
    ("LuongAttention", {"scale": True}),
    ("BahdanauAttention", {"normalize": True}),
):
    CASES[_name] = functools.partial(attending, _name, _options)


@case
def legacy_seq2seq(tf, session):
    legacy, steps = tf.contrib.legacy_seq2seq, tf.unstack(tf.constant(IDS.T, tf.int32))
    feeds_previous = tf.placeholder_with_default(False, [])

    def model(encoded, decoded):
        cell = tf.nn.rnn_cell.MultiRNNCell(
            [tf.nn.rnn_cell.GRUCell(3), tf.nn.rnn_cell.BasicLSTMCell(3)]
        )
        return legacy.embedding_attention_seq2seq(
            encoded, decoded, cell, 5, 5, 2, 2, feed_previous=True
        )

    outputs, losses = legacy.model_with_buckets(
        steps, steps, steps, [tf.ones(3)] * 4, [(2, 2), (3, 4)], model
    )
    plain, _ = legacy.embedding_rnn_seq2seq(
        steps, steps[:2], tf.nn.rnn_cell.GRUCell(3), 5, 5, 2, feed_previous=feeds_previous
    )
    with_known_weights(tf, session)
    found = session.run([losses, plain], {feeds_previous: True})
    return [found, trained(tf, session, [outputs[1], plain], {})]


@case
def more_cells(tf, session):
    rnn, (x, feeds) = tf.contrib.rnn, fed(tf, 3, 4, 2)
    forward = [rnn.LayerNormBasicLSTMCell(3), rnn.LSTMBlockCell(2, cell_clip=0.3)]
    backward = [
        rnn.InputProjectionWrapper(rnn.GRUCell(2), 3),
        rnn.DeviceWrapper(rnn.GRUCell(2), "/cpu:0"),
    ]
    outputs = rnn.stack_bidirectional_dynamic_rnn(
        forward, backward, x, dtype=tf.float32, sequence_length=LENGTHS
    )
    return trained(tf, session, outputs[0], feeds)


@case
def crf(tf, session):
    x, feeds = fed(tf, 3, 4, 5)
    likelihood, transitions = tf.contrib.crf.crf_log_likelihood(
        x, tf.constant(IDS, tf.int32), tf.constant(LENGTHS)
    )
    found = trained(tf, session, tf.reshape(likelihood, [-1, 1]), feeds)
    best = session.run(tf.contrib.crf.crf_decode(x, transitions, tf.constant(LENGTHS)), feeds)
    tags, score = tf.contrib.crf.viterbi_decode(feeds[x][1], session.run(transitions))
    return [found, best, np.int64(tags), score]


@case
def an_optimizer_of_a_script(tf, session):
    class SignMomentum(tf.train.Optimizer):
        def __init__(self):
            super().__init__(False, "Sign")

        def _create_slots(self, var_list):
            for each in var_list:
                self._zeros_slot(each, "m", self._name)

        def _apply_dense(self, grad, var):
            mean = self.get_slot(var, "m")
            return var.assign_sub(0.01 * tf.sign(mean.assign(0.5 * mean + grad)))

        def _apply_sparse(self, grad, var):
            return tf.scatter_update(var, grad.indices, grad.values)

    rows = tf.gather(tf.get_variable("table", [5, 2]), IDS[1])
    return trained(tf, session, tf.layers.dense(rows, 2), {}, SignMomentum())


@case
def overridden_gradients(tf, session):
    name, (x, feeds) = f"Doubled{id(session)}", fed(tf, 2, 3)
    tf.RegisterGradient(name)(lambda op, gradient: 2 * gradient * op.outputs[0])
    with tf.get_default_graph().gradient_override_map({"Relu": name, "Round": "Identity"}):
        y = tf.round(tf.nn.relu(3 * x))
    return session.run(tf.gradients(y, x), feeds)


def example(tf, **values):
    def feature(x):
        kind = {bytes: "bytes", float: "float", int: "int64"}[type(x[0])] + "_list"
        return tf.train.Feature(**{kind: {"value": x}})

    return tf.train.Example(
        features={"feature": {key: feature(x) for key, x in values.items() if x}}
    )


@case
def sparse_input(tf, session):
    records = [example(tf, ids=list(range(n)), f=[0.5] * n).SerializeToString() for n in (2, 0, 3)]
    spec = {
        "ids": tf.VarLenFeature(tf.int64),
        "f": tf.FixedLenSequenceFeature([], tf.float32, True, -1.0),
    }
    rows = tf.data.Dataset.from_tensor_slices(records)
    single = rows.map(lambda x: tf.parse_single_example(x, spec)["ids"]).batch(2)
    steps = tf.train.FeatureList(feature=[{"int64_list": {"value": x}} for x in ([1], [2, 3])])
    lists = {"feature_list": {"ids": steps}}
    sequence = tf.train.SequenceExample(context=example(tf, f=[2.0]).features, feature_lists=lists)
    parsed = tf.parse_single_sequence_example(
        sequence.SerializeToString(),
        {"f": tf.FixedLenFeature([], tf.float32)},
        {"ids": spec["ids"]},
    )
    iterators = [
        each.make_one_shot_iterator().get_next()
        for each in (single, rows.batch(2).map(lambda x: tf.parse_example(x, spec)))
    ]
    return [session.run(parsed), [all_of(tf, session, each) for each in iterators]]


@case
def buckets(tf, session):
    words = tf.data.Dataset.from_tensor_slices(["a b c", "b", "c a", "x a b c", "a"])
    table = tf.contrib.lookup.index_table_from_tensor(["a", "b", "c"])
    ids, end = words.map(lambda x: table.lookup(tf.string_split([x]).values)), table.size()
    windows = tf.contrib.data.group_by_window(
        lambda x: tf.size(x, out_type=tf.int64) // 3,
        lambda _, rows: rows.padded_batch(2, [None], end),
        2,
    )
    by_length = tf.data.experimental.bucket_by_sequence_length(tf.size, [2], [2, 3])
    iterators = [ids.apply(each).make_initializable_iterator() for each in (windows, by_length)]
    session.run(tf.tables_initializer())
    session.run([each.initializer for each in iterators])
    return [all_of(tf, session, each.get_next()) for each in iterators]


@case
def vocabulary(tf, session):
    texts = ["The cat's HTTPServer-log", "the cat's log, the end"]
    processors = [tf.contrib.learn.preprocessing.VocabularyProcessor(5, least) for least in (0, 1)]
    ids = [list(each.fit_transform(texts)) for each in processors]
    with tempfile.TemporaryDirectory() as folder:
        processors[0].save(folder + "/words")
        return ids, np.array(list(processors[0].restore(folder + "/words").reverse(ids[0])))


FEATURES = {
    "size": numbers(6, 2),
    "colour": np.array(["red", "blue", "", "green", "red", "pink"]),
    "tags": np.array([[0, 1], [2, -1], [1, 1], [3, 0], [-1, -1], [2, 3]]),
    "weight": np.float32([1, 2, 1, 0.5, 1, 3]),
}


def columns_of(tf):
    """The dense columns, and those for a linear model."""
    make = tf.feature_column
    size, tags = make.numeric_column("size", 2), make.categorical_column_with_identity("tags", 4)
    colour = make.categorical_column_with_vocabulary_list(
        "colour", ["red", "blue"], num_oov_buckets=2
    )
    steps, hashed = (
        make.bucketized_column(size, [-0.3, 0.4]),
        make.categorical_column_with_hash_bucket("colour", 7),
    )
    embedded = make.embedding_column(tags, 2, "sqrtn", tf.constant_initializer(numbers(4, 2)))
    crossed = make.crossed_column(["colour", steps, tags], 11)
    return [size, steps, make.indicator_column(colour), embedded], [size, steps, hashed, crossed]


@case
def feature_columns(tf, session):
    dense, linear = columns_of(tf)
    outputs = [
        tf.feature_column.input_layer(FEATURES, dense),
        tf.feature_column.linear_model(FEATURES, linear, 2),
    ]
    session.run(tf.tables_initializer())
    return trained(tf, session, outputs, {})


def canned(name, labels, options, tf, session):
    def feed(epochs):
        return tf.estimator.inputs.numpy_input_fn(FEATURES, labels, 4, epochs, False)

    def make(folder, start=None):
        parts = {
            "linear_feature_columns": linear,
            "dnn_feature_columns": dense,
            "dnn_hidden_units": [3],
        }
        parts = (
            parts
            if "Combined" in name
            else {"feature_columns": linear}
            if "Linear" in name
            else {"feature_columns": dense, "hidden_units": [3]}
        )
        return getattr(tf.estimator, name)(
            model_dir=folder, weight_column="weight", warm_start_from=start, **parts, **options
        )

    dense, linear = columns_of(tf)
    with tempfile.TemporaryDirectory() as folder:
        # The layers start at random, so known weights come in by a warm start.
        first = make(folder + "/first").train(feed(1), steps=1)
        for key in first.get_variable_names():
            if key != "global_step":
                tf.Variable(numbers(*np.shape(first.get_variable_value(key))), name=key)
        session.run(tf.global_variables_initializer())
        model = make(folder + "/model", tf.train.Saver().save(session, folder + "/known"))
        scores = model.train(feed(None), steps=5).evaluate(feed(1))
        # TensorFlow names the optimizers' slots after its partitions.
        names = [
            each
            for each in model.get_variable_names()
            if "/Ftrl" not in each and "/Adagrad" not in each
        ]
        return [np.array(sorted(scores)), scores, list(model.predict(feed(1)))[4], np.array(names)]


for _name, _labels, _options in [
    ("LinearClassifier", np.array([0, 1, 1, 0, 1, 0]), {}),
    ("DNNClassifier", np.array(list("abcabb")), {"n_classes": 3, "label_vocabulary": list("abc")}),
    ("DNNLinearCombinedRegressor", numbers(6, 2), {"label_dimension": 2}),
]:
    CASES[_name] = functools.partial(canned, _name, _labels, _options)


@case
def an_estimator_of_a_script(tf, session):
    def model(features, labels, mode, params):
        y = tf.layers.dense(
            features["x"], 1, kernel_initializer=tf.constant_initializer(params["first"])
        )
        if mode == tf.estimator.ModeKeys.PREDICT:
            return tf.estimator.EstimatorSpec(mode, {"y": y})
        loss, errors = (
            tf.losses.mean_squared_error(labels, y),
            {"error": tf.metrics.mean_absolute_error(labels, y)},
        )
        step = tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step, eval_metric_ops=errors)

    def rows():
        return tf.data.Dataset.from_tensor_slices(({"x": numbers(5, 2)}, numbers(5, 1))).batch(2)

    receiver = tf.estimator.export.build_parsing_serving_input_receiver_fn(
        {"x": tf.FixedLenFeature([2], tf.float32)}
    )
    with tempfile.TemporaryDirectory() as folder:
        estimator = tf.estimator.Estimator(
            model, folder, tf.estimator.RunConfig(save_checkpoints_steps=4), {"first": 0.5}
        )
        scores, (path,) = tf.estimator.train_and_evaluate(
            estimator,
            tf.estimator.TrainSpec(lambda: rows().repeat(), 7),
            tf.estimator.EvalSpec(rows, exporters=tf.estimator.FinalExporter("last", receiver)),
        )
        served = tf.contrib.predictor.from_saved_model(path.decode())(
            {"examples": [example(tf, x=[1.0, 2.0]).SerializeToString()]}
        )
        return [scores, served, estimator.train(rows, max_steps=99).evaluate(rows, 1)]


if __name__ == "__main__":
    import tensorflow

    record(CASES, functools.partial(run, tensorflow), __file__)
