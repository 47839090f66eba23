"""What no recording can show: errors, randomness, compiling, files and threads."""

import gzip
import struct

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


@pytest.mark.sampled
def test_fetches_compile_once_for_each_shape(tf, traces):
    x, row = tf.placeholder(tf.int32, [None, 2]), tf.placeholder(tf.int32, [])
    with tf.device("/gpu:0"):
        y = tf.reshape(x, [tf.shape(x)[0] * 2]) + x[row, 0]
    with tf.Session() as session:
        for rows, place in (2, 0), (2, 1), (3, 2), (2, 0):
            values = np.arange(2 * rows).reshape(rows, 2)
            found = session.run({"y": [y.name]}, {x: values, row: place})["y"][0]
            np.testing.assert_array_equal(found, values.ravel() + 2 * place)
    assert len(traces) == 2


def test_a_graph_def_with_shapes(tf):
    tf.placeholder(tf.float32, [None, 28]), tf.placeholder(tf.float32)
    nodes = tf.get_default_graph().as_graph_def(add_shapes=True).node
    known, unknown = (node.attr["_output_shapes"].list.shape[0] for node in nodes)
    assert ([each.size for each in known.dim], unknown.unknown_rank) == ([-1, 28], True)


def test_shapes_that_are_unknown_stay_so(tf):
    x = tf.placeholder(tf.float32, [None, 28])
    square = tf.ones([28, 28])
    shapes = [tf.split(x, 28)[0], x[:5], tf.matmul(x, square), tf.reshape(x, [-1, 7, 8])]
    assert [y.shape.as_list() for y in shapes] == [[None, 28]] * 3 + [[None, 7, 8]]


def test_two_optimizers_see_the_same_weights(tf):
    a, b = tf.Variable(2.0), tf.Variable(3.0)
    steps = [tf.train.GradientDescentOptimizer(1).minimize(a * b, var_list=[v]) for v in (a, b)]
    with tf.Session() as session:
        tf.global_variables_initializer().run()
        assert session.run([steps, a, b])[1:] == [-1, 1]


def test_an_initializer_does_not_wait_for_updates(tf):
    x, v = tf.placeholder(tf.float32), tf.Variable(1.0)
    with tf.control_dependencies([x]):
        tf.train.AdamOptimizer().minimize(v * v)
        tf.train.ExponentialMovingAverage(0.5, zero_debias=True).apply([v * 2])
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        assert session.run(tf.report_uninitialized_variables()).size == 0


def test_mistakes_name_their_cause(tf):
    x, v = tf.placeholder(tf.float32, [None, 3], "x"), tf.Variable(1, name="v")
    with pytest.raises(ValueError, match=r"MatMul cannot take the shapes \(\?, 3\), \(4, 2\)"):
        tf.matmul(x, tf.ones([4, 2]))
    with pytest.raises(TypeError, match=r"tf\.cast"):
        x + v
    with pytest.raises(AttributeError, match=r"no tf\.nn\.dilation2d.*docs/tensorflow\.md"):
        tf.nn.dilation2d()
    session, square = tf.Session(), tf.matmul(x, x)
    with pytest.raises(tf.errors.InvalidArgumentError, match="placeholder tensor 'x'"):
        session.run(x * 2)
    with pytest.raises(tf.errors.FailedPreconditionError, match="uninitialized value v"):
        session.run(v)
    with pytest.raises(ValueError, match=r"shape \(2,\) to x:0"):
        session.run(x, {x: [1, 2]})
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"built at .*test_tf1\.py:\d+"):
        session.run(square, {x: np.ones((2, 3))})


def test_a_failed_assertion_changes_no_variable(tf):
    v = tf.Variable(1)
    with tf.control_dependencies([tf.assert_less(v, 2)]):
        step = v.assign_add(1)
    with tf.Session() as session:
        v.initializer.run()
        step.eval()
        with pytest.raises(tf.errors.InvalidArgumentError, match="x < y"):
            step.eval()
        assert session.run(v) == 2


def test_seeds_repeat_in_each_session(tf):
    seeded, free = tf.random_normal([2000], 1, 2, seed=1), tf.random_uniform([9], 0, 99, tf.int32)
    runs = [
        [session.run([seeded, free]) for _ in range(2)] for session in (tf.Session(), tf.Session())
    ]
    np.testing.assert_array_equal(runs[0][1][0], runs[1][1][0])
    assert (runs[0][0][0] != runs[0][1][0]).all()
    assert (runs[0][0][1] != runs[1][0][1]).any()
    np.testing.assert_allclose([runs[0][0][0].mean(), runs[0][0][0].std()], [1, 2], atol=0.15)


@pytest.mark.sampled
def test_dropout_in_a_loop_has_one_mask_for_both_passes(tf):
    x = tf.ones([3, 400])
    y = tf.map_fn(lambda row: tf.nn.dropout(row, 0.25, seed=3), x)
    values, (slopes,) = tf.Session().run([y, tf.gradients(y, x)])
    np.testing.assert_array_equal(values, slopes)
    assert (values[0] != values[1]).any()
    assert set(values.ravel()) == {0, 4}
    assert abs(values.mean() - 1) < 0.2


@pytest.mark.sampled
def test_a_pipeline_mixes_records_and_distorts_each_anew(tf, tmp_path, traces):
    (tmp_path / "records").write_bytes(bytes(n + i for n in range(50) for i in range(5)))
    files = tf.train.string_input_producer([str(tmp_path / "records")], 1)
    record = tf.decode_raw(tf.FixedLengthRecordReader(5).read(files)[1], tf.uint8)
    label, pixels = tf.cast(record[0], tf.int32), tf.random_crop(record[1:], [2], seed=1)
    batch = tf.train.shuffle_batch([label, pixels], 25, 30, 20, seed=1)
    with tf.Session() as session:
        labels, crops = map(
            np.concatenate, zip(*(session.run(batch) for _ in range(2)), strict=True)
        )
        with pytest.raises(tf.errors.OutOfRangeError):
            session.run(batch)
    assert sorted(labels) == list(range(50)) != labels.tolist()
    assert set(crops[:, 0] - labels) == {1, 2, 3}
    assert (crops[:, 1] == crops[:, 0] + 1).all()
    assert len(traces) == 1


def test_pictures_of_different_sizes_are_resized_into_a_batch(tf):
    pictures = [tf.image.encode_png(np.full((n, 2 * n, 3), n, "uint8")) for n in (2, 5, 3)]
    data = tf.data.Dataset.from_tensor_slices(pictures).shuffle(3, seed=0)
    data = data.map(lambda png: tf.image.resize_images(tf.image.decode_png(png, 3), [4, 4])).batch(
        3
    )
    batch = tf.Session().run(data.make_one_shot_iterator().get_next())
    assert sorted(batch.mean((1, 2, 3))) == [2, 3, 5]


def test_a_damaged_record_is_refused(tf, tmp_path):
    with tf.io.TFRecordWriter(tmp_path / "records") as writer:
        writer.write(b"content")
    whole = (tmp_path / "records").read_bytes()
    for damaged in whole[:-1], whole[:12], whole.replace(b"tent", b"tact"), b"plain text, and more":
        (tmp_path / "records").write_bytes(damaged)
        with pytest.raises(tf.errors.DataLossError, match="damaged"):
            list(tf.io.tf_record_iterator(tmp_path / "records"))


def test_a_saver_keeps_the_newest_and_restores_all_or_nothing(tf, tmp_path):
    number, text = tf.Variable([1.0, 2], name="a/n"), tf.Variable([b"x\0", b""], name="t")
    saver, session = tf.train.Saver(max_to_keep=2), tf.Session()
    session.run(tf.global_variables_initializer())
    for step in range(3):
        session.run(number.assign_add([1, 1]))
        saver.save(session, tmp_path / "run/model", step)
    folder = (tmp_path / "run").rename(tmp_path / "moved")
    kept = [
        f"model-{i}.{part}" for i in (1, 2) for part in ("data-00000-of-00001", "index", "meta")
    ]
    assert sorted(each.name for each in folder.iterdir()) == ["checkpoint", *kept]
    session = tf.Session()
    saver.restore(session, tf.train.latest_checkpoint(folder))
    assert [each.tolist() for each in session.run([number, text])] == [[4, 5], [b"x\0", b""]]

    with pytest.raises(tf.errors.InvalidArgumentError, match=r"t is string of shape \(2,\)"):
        tf.train.Saver({"a/n": number, "t": tf.Variable(0)}).restore(session, folder / "model-1")
    assert session.run(number).tolist() == [4, 5]


def test_checkpoints_of_format_1_open(tf, tmp_path):
    np.savez(tmp_path / "old", __anygpu_format__=1, v=np.float32([3]), t=np.array(b"a\0$"))
    np.savez(tmp_path / "new", __anygpu_format__=2)
    assert [tf.train.load_variable(tmp_path / "old", name).item() for name in "vt"] == [3, b"a\0"]
    with pytest.raises(tf.errors.DataLossError, match="upgrade"):
        tf.train.list_variables(tmp_path / "new")


def test_a_monitored_session_resumes_and_writes_curves(tf, tmp_path):
    for last in 3, 5:
        with tf.Graph().as_default():
            v = tf.Variable(tf.fill([1, 2, 2, 1], 8.0))
            loss = tf.reduce_mean(v * v)
            step = tf.train.GradientDescentOptimizer(1).minimize(
                loss, tf.train.create_global_step()
            )
            tf.summary.scalar("loss (raw)", loss)
            tf.summary.histogram("spread", tf.constant([0.0, 1, 1, 3]))
            tf.summary.image("weights", v)
            hooks = [tf.train.StopAtStepHook(last_step=last), tf.train.NanTensorHook(loss)]
            with tf.train.MonitoredTrainingSession(
                checkpoint_dir=tmp_path, hooks=hooks, save_summaries_steps=1
            ) as session:
                while not session.should_stop():
                    session.run(step)
    events = EventAccumulator(str(tmp_path)).Reload()
    assert [(x.step, x.value) for x in events.Scalars("loss__raw_")] == [
        (i + 1, 64 / 4**i) for i in range(5)
    ]
    spread = events.Histograms("spread")[0].histogram_value
    assert (spread.min, spread.max, spread.sum, [n for n in spread.bucket if n]) == (
        0,
        3,
        5,
        [1, 2, 1],
    )
    assert events.Images("weights/image/0")[0].width == 2
    assert "Mean" in {node.op for node in events.Graph().node}


def test_the_tutorials_mnist_reader(tf, tmp_path):
    for part in "train", "t10k":
        images = struct.pack(">4I", 0x803, 5, 2, 2) + bytes(
            np.repeat(np.uint8([0, 51, 102, 153, 204]), 4)
        )
        labels = struct.pack(">2I", 0x801, 5) + bytes(range(5))
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (tmp_path / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    read = tf.examples.tutorials.mnist.input_data.read_data_sets
    train = read(
        tmp_path / "new", one_hot=True, validation_size=2, source_url=tmp_path.as_uri() + "/"
    ).train
    x, y = train.next_batch(6)
    np.testing.assert_allclose(x[:, 0] * 5, y.argmax(1), 1e-6)
    assert (sorted(y.argmax(1)), train.epochs_completed) == ([2, 2, 3, 3, 4, 4], 1)
