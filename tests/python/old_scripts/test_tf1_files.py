"""TensorFlow's input and files lose nothing, mix nothing up, and show no name raw."""

import logging
import os
import stat
import threading
from pathlib import Path

import numpy as np
import pytest
from anygpu import _events
from anygpu._printable import printable
from anygpu.tf1._formats import tables
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tf1_models import all_of

STRANGE = os.fsdecode(b"a\x1b[2J\nb\xe9")
ESCAPED = r"a\x1b[2J\nb\xe9"


@pytest.fixture
def session(tf, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tf.Session() as opened:
        yield opened


@pytest.fixture
def saver(tf, session):
    session.run(tf.Variable(1.0, name="v").initializer)
    return tf.train.Saver(max_to_keep=1)


def test_reading_ahead_copies_a_buffer_that_is_refilled(tf, session):
    buffer = np.zeros(2, "int64")

    def refill(i):
        buffer[:] = i
        return buffer

    def generate(first):
        first += 1
        yield from map(refill, range(int(first[0]), 7))

    count = tf.train.range_input_producer(6, 1, False).dequeue()
    batch = tf.train.batch([tf.py_func(refill, [count + 1], tf.int64)], 3, shapes=[[2]])
    assert np.ravel(all_of(tf, session, batch)).tolist() == sorted([*range(1, 7)] * 2)
    for data in (
        tf.data.Dataset.from_generator(generate, tf.int64, args=[[0]]),
        tf.data.Dataset.range(1, 7).map(lambda i: tf.py_func(refill, [i], tf.int64)),
    ):
        data = data.repeat(2).shuffle(5).cache().batch(4).prefetch(2)
        found = all_of(tf, session, data.make_one_shot_iterator().get_next())
        assert sorted(np.ravel(found)) == sorted([*range(1, 7)] * 4)


def test_what_is_fed_or_sliced_is_copied(tf, session):
    buffer, x = np.int32([1, 2]), tf.placeholder(tf.int32, [2])
    queue = tf.FIFOQueue(2, tf.int32, [2])
    iterators = [
        tf.data.Dataset.from_tensor_slices(each).batch(2).make_initializable_iterator()
        for each in (x, buffer)
    ]
    session.run([queue.enqueue(x), *(each.initializer for each in iterators)], {x: buffer})
    (v := tf.Variable([0, 0])).load(buffer)
    buffer[:] = 0
    found = session.run([v, queue.dequeue(), *(each.get_next() for each in iterators)])
    assert np.ravel(found).tolist() == [1, 2] * 4


def test_an_error_does_not_pass_for_the_end_of_an_epoch(tf, session):
    data = tf.data.Dataset.from_tensor_slices(["x", "1"]).map(lambda x: tf.decode_csv(x, [[0]]))
    element = data.make_one_shot_iterator().get_next()
    with pytest.raises(tf.errors.InvalidArgumentError, match="b'x' is no int32"):
        session.run(element)
    with pytest.raises(tf.errors.FailedPreconditionError, match="cannot go on"):
        session.run(element)


def test_a_pipeline_refuses_to_assign(tf):
    with pytest.raises(NotImplementedError, match="cannot assign to count"):
        tf.train.batch([tf.Variable(0, name="count").assign_add(1)], 2)


def test_closing_a_queue_lets_a_waiting_enqueue_finish(tf, session):
    queue = tf.FIFOQueue(1, tf.int32, [[]])
    item, close = queue.dequeue(), queue.close()
    writer = threading.Thread(target=session.run, args=[queue.enqueue_many([[1, 2, 3, 4]])])
    writer.start()
    assert session.run(item) == 1
    session.run(close)
    assert all_of(tf, session, item) == [2, 3, 4]
    writer.join()


def test_a_table_from_a_spreadsheet(tf, session):
    Path("table.csv").write_bytes(b'\xef\xbb\xbf1,"caf\xe9, noir"\r\n2,\r\n')
    data = tf.data.TextLineDataset("table.csv").map(lambda x: tf.decode_csv(x, [[0], ["?"]]))
    found = all_of(tf, session, data.make_one_shot_iterator().get_next())
    assert found == [(1, b"caf\xe9, noir"), (2, b"?")]


def test_replacing_keeps_permissions_and_links(tf, session, saver):
    saver.save(session, "real/m")
    tf.gfile.Copy("real/checkpoint", "real/copy")
    for each in list(Path("real").iterdir()):
        each.chmod(0o600)
        Path(each.name).symlink_to(each)
    tf.global_variables()[0].load(2)
    saver.save(session, "m")
    tf.gfile.Copy("real/m.index", "copy", overwrite=True)
    for each in Path("real").iterdir():
        assert Path(each.name).is_symlink()
        assert stat.S_IMODE(each.stat().st_mode) == 0o600
    assert tf.train.load_variable("real/m", "v") == 2
    assert Path("real/copy").read_bytes() == Path("m.index").read_bytes()


def test_a_save_that_fails_leaves_the_last_one(tf, session, saver, monkeypatch):
    def fail(file, table):
        file.write(b"half")
        raise OSError("the disk is full")

    saver.save(session, "m", 1)
    monkeypatch.setattr(tables, "write", fail)
    tf.global_variables()[0].load(2)
    for step in 1, 2:
        with pytest.raises(OSError, match="full"):
            saver.save(session, "m", step)
    assert tf.gfile.ListDirectory(".") == [
        "checkpoint",
        "m-1.data-00000-of-00001",
        "m-1.index",
        "m-1.meta",
    ]
    assert tf.train.load_variable(".", "v") == 1


@pytest.mark.parametrize("prefixes", [("run/m", "./run//m"), ("run/", "run/")])
def test_a_saver_keeps_what_it_has_just_saved(tf, session, saver, prefixes):
    for prefix in prefixes:
        saver.save(session, prefix)
    assert tf.train.load_variable(tf.train.latest_checkpoint("run"), "v") == 1


def test_an_average_that_format_1_stored_without_its_scope(tf, session):
    with tf.variable_scope("s"):
        average = tf.train.ExponentialMovingAverage(0.5, name="a")
        average.apply([v := tf.get_variable("v", [])])
    np.savez("old", __anygpu_format__=1, **{"s/v": np.float32(1), "s/v/a": np.float32(2)})
    tf.train.Saver().restore(session, "old")
    assert (average.average_name(v), session.run(average.average(v))) == ("s/s/v/a", 2)


def test_averages_of_tensors_that_format_1_named_otherwise(tf, session):
    x, average = tf.ones([2]), tf.train.ExponentialMovingAverage(0.5, name="a")
    followed = [*tf.nn.moments(x, [0]), tf.losses.huber_loss(x, x)]
    average.apply(followed)
    stored = dict(
        zip(["moments/a", "moments/a_1", "weighted_loss/a"], np.float32([1, 2, 3]), strict=True)
    )
    np.savez("old", __anygpu_format__=1, **stored)
    tf.train.Saver().restore(session, "old")
    assert session.run([average.average(each) for each in followed]) == [1, 2, 3]


def test_gfile_destroys_nothing_by_mistake(tf, session):
    Path("a").write_text("kept")
    tf.gfile.Copy("a", "a", overwrite=True)
    with pytest.raises(tf.errors.NotFoundError, match="empty"):
        tf.gfile.DeleteRecursively("")
    with pytest.raises(tf.errors.PermissionDeniedError, match="mode"):
        tf.gfile.GFile("a", "r+").write("lost")
    assert Path("a").read_text() == "kept"


def test_only_local_paths_are_written(tf, session, saver):
    for write in tf.summary.FileWriter, lambda path: saver.save(session, path):
        with pytest.raises(tf.errors.UnimplementedError, match="not a local file"):
            write("scheme://folder/name")
    assert tf.gfile.ListDirectory(".") == []


def test_printable_names():
    assert printable(STRANGE) == printable(os.fsencode(STRANGE)) == printable(ESCAPED) == ESCAPED
    assert printable("é\x85\u202e\ud800") == r"é\xc2\x85\xe2\x80\xae\xed\xa0\x80"


def test_tensorboard_gets_no_name_raw(tf, session):
    with tf.summary.FileWriter("logs", filename_suffix=STRANGE) as writer:
        writer.add_summary(tf.Summary(value=[tf.Summary.Value(tag="a\x1b", simple_value=1)]))
        writer.add_summary(session.run(tf.summary.scalar(STRANGE, 1)))
        writer.add_summary(session.run(tf.summary.text("t", [[b"\xe9", b"x"]])))
    _events.EventFile("logs").write_summary(_events.summary(STRANGE, _events.scalar(1)), 0)
    assert all(name.isprintable() for name in tf.gfile.ListDirectory("logs"))
    events = EventAccumulator("logs").Reload()
    assert set(events.Tags()["scalars"]) == {r"a\x1b", "a__2J_b_", ESCAPED}
    table = events.Tensors("t")[0].tensor_proto
    assert table.string_val == [rb"\xe9", b"x"]
    assert [axis.size for axis in table.tensor_shape.dim] == [1, 2]


def test_logs_and_errors_show_no_name_raw(tf, session, saver, caplog, monkeypatch):
    monkeypatch.setattr(tf.get_logger(), "handlers", [caplog.handler])
    caplog.set_level(logging.INFO, "tensorflow")
    saver.save(session, "a\x1b/m")
    saver.restore(session, tf.train.latest_checkpoint("a\x1b"))
    assert caplog.messages == [r"Restoring parameters from a\x1b/m"]
    for fail in tf.train.load_checkpoint, tf.gfile.ListDirectory, tf.data.Dataset.list_files:
        with pytest.raises(tf.errors.NotFoundError) as caught:
            fail(STRANGE)
        assert ESCAPED in str(caught.value)
