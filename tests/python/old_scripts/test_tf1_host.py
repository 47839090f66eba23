"""Operations that run on the host, and functions whose last parameters are shared."""

import inspect

import numpy as np
import pytest


def test_reading_and_listing_files(tf, tmp_path):
    (tmp_path / "a.bin").write_bytes(b"ends in zero\0")
    with tf.python_io.TFRecordWriter(str(tmp_path / "b.gz"), "GZIP") as writer:
        writer.write(b"record")
    records = tf.data.TFRecordDataset([str(tmp_path / "b.gz")], "GZIP")
    fetches = [
        tf.read_file(str(tmp_path / "a.bin")),
        records.make_one_shot_iterator().get_next(),
        tf.matching_files(str(tmp_path / "*.bin")),
        tf.train.match_filenames_once(str(tmp_path / "*.none")),
    ]
    content, record, found, missing = tf.Session().run(fetches)
    assert (content, record) == (b"ends in zero\0", b"record")
    assert (found.tolist(), missing.shape) == ([bytes(tmp_path / "a.bin")], (0,))


def test_which_variables_are_initialized(tf):
    x = tf.Variable(1.0, name="x")
    fetches = [tf.is_variable_initialized(x), tf.report_uninitialized_variables()]
    session = tf.Session()
    assert [each.tolist() for each in session.run(fetches)] == [False, [b"x"]]
    session.run(x.initializer)
    assert [each.tolist() for each in session.run(fetches)] == [True, []]


def test_shared_parameters_are_in_the_signature_and_take_positions(tf):
    names = "labels predictions weights delta scope loss_collection reduction"
    assert list(inspect.signature(tf.losses.huber_loss).parameters) == names.split()
    loss = tf.losses.huber_loss([0.0], [3.0], 2.0, 1.0, "own", "kept", tf.losses.Reduction.NONE)
    assert (loss.op.name, tf.get_collection("kept")) == ("own/value", [loss])
    assert tf.Session().run(loss).tolist() == [5]
    with pytest.raises(TypeError, match="reduce"):
        tf.losses.hinge_loss(labels=[1.0], logits=[1.0], reduce=True)


def test_a_static_bidirectional_rnn(tf):
    cells = [tf.nn.rnn_cell.BasicRNNCell(units) for units in (2, 3)]
    steps = [tf.ones([2, 1])] * 2
    outputs, *_ = tf.nn.static_bidirectional_rnn(*cells, steps, None, None, tf.float32, [2, 1])
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    assert np.any(session.run(outputs), 2).tolist() == [[True, True], [True, False]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_list_of_checkpoints_in_several_encodings(tf, tmp_path, encoding):
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "modèle"\r\n', encoding)
    assert tf.train.get_checkpoint_state(tmp_path).model_checkpoint_path == f"{tmp_path}/modèle"


@pytest.mark.parametrize("content", [b'model_checkpoint_path: "\xe8"', b"\xff\xfe\x00\xd8a\x00"])
def test_a_list_of_checkpoints_that_is_not_text(tf, tmp_path, content):
    (tmp_path / "checkpoint").write_bytes(content)
    with pytest.raises(tf.errors.DataLossError, match="damaged"):
        tf.train.get_checkpoint_state(tmp_path)
