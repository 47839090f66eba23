"""TensorFlow's checkpoints and graphs: those that version 1.14 wrote, ours, and damaged ones."""

import random
import shutil
import threading
import time

import numpy as np
import pytest
import tf1_saved
from anygpu.tf1._training import checkpoints
from tf1_parsers import TARGETS
from tf1_saved import FOLDER, IMAGES, PARTITIONED, TEXTS


@pytest.fixture(params=["tensorflow", "anygpu", "anygpu with use_resource"])
def folder(request, tf, tmp_path):
    if request.param == "tensorflow":
        return FOLDER
    with tf.Graph().as_default():
        tf1_saved.save(tf, tmp_path, "use_resource" in request.param)
    return tmp_path


@pytest.fixture
def session(tf):
    with tf.Session() as opened:
        yield opened


def frozen(tf, folder=FOLDER):
    return tf.GraphDef.FromString((folder / "frozen.pb").read_bytes())


def check_output(session, prefix=""):
    found = session.run(f"{prefix}y:0", {f"{prefix}x:0": IMAGES})
    np.testing.assert_allclose(found, np.load(FOLDER / "y.npy"), 1e-5, 1e-6)


@pytest.mark.parametrize("name", ["v1", "v2"])
def test_a_checkpoint_is_restored(tf, session, folder, name):
    tf1_saved.build(tf)
    tf.train.Saver().restore(session, str(folder / name))
    check_output(session)
    assert session.run("texts:0").tolist() == TEXTS


def test_our_checkpoints_have_tensorflows_bytes(tf, tmp_path):
    tf1_saved.save(tf, tmp_path)
    name = "v2.data-00000-of-00001"
    assert (tmp_path / name).read_bytes() == (FOLDER / name).read_bytes()


@pytest.mark.parametrize("name", ["parts1", "parts2"])
def test_a_partitioned_variable_is_read_whole(tf, name):
    np.testing.assert_array_equal(tf.train.load_variable(str(FOLDER / name), "p"), PARTITIONED)


def test_a_frozen_graph_runs(tf, session, folder):
    tf.import_graph_def(frozen(tf, folder))
    check_output(session, "import/")


def test_a_meta_graph_runs_and_freezes(tf, session, folder):
    tf.train.import_meta_graph(str(folder / "v2.meta")).restore(session, str(folder / "v2"))
    check_output(session)
    assert len(tf.trainable_variables()) == 4
    definition = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    with tf.Graph().as_default(), tf.Session() as other:
        tf.import_graph_def(definition, name="")
        check_output(other)


def test_a_saved_model_runs(tf, session, folder):
    meta_graph = tf.saved_model.loader.load(session, ["serve"], str(folder / "model"))
    assert meta_graph.signature_def["serving_default"].outputs["y"].name == "y:0"
    check_output(session)


def test_an_imported_graph_has_gradients(tf, session):
    x, y = tf1_saved.build(tf)
    tf.train.Saver().restore(session, str(FOLDER / "v2"))
    (other,) = tf.import_graph_def(frozen(tf), {"x": x}, ["y:0"])
    gradients = session.run(tf.gradients(y, x) + tf.gradients(other, x), {x: IMAGES})
    np.testing.assert_allclose(*gradients, 1e-5, 1e-6)


def test_an_operation_that_we_lack_is_named_and_can_be_fed(tf, session):
    definition = frozen(tf)
    (node,) = (each for each in definition.node if each.op == "Relu")
    node.op = "Unheard"
    tf.import_graph_def(definition, name="")
    with pytest.raises(tf.errors.UnimplementedError, match=f'no Unheard.*"{node.name}"'):
        check_output(session)
    assert session.run("y:0", {"x:0": IMAGES, f"{node.name}:0": np.ones((3, 2, 2, 2))}).any()


@pytest.mark.parametrize("name", ["v1", "v2.index", "v2.data-00000-of-00001"])
@pytest.mark.parametrize("damage", ["truncated", "flipped"])
def test_a_damaged_checkpoint_is_named_and_changes_nothing(tf, session, tmp_path, name, damage):
    shutil.copytree(FOLDER, tmp_path, dirs_exist_ok=True)
    data = bytearray((FOLDER / name).read_bytes())
    data[len(data) // 3] ^= damage == "flipped"
    (tmp_path / name).write_bytes(data[: -1 if damage == "truncated" else None])
    tf1_saved.build(tf)
    session.run(tf.global_variables_initializer())
    before = session.run(tf.trainable_variables())
    with pytest.raises(tf.errors.DataLossError, match=f"{name} is damaged"):
        tf.train.Saver().restore(session, str(tmp_path / name[:2]))
    np.testing.assert_equal(session.run(tf.trainable_variables()), before)


def test_a_damaged_npz_is_named(tf, tmp_path):
    (tmp_path / "c.npz").write_bytes(b"PK\3\4")
    with pytest.raises(tf.errors.DataLossError, match=r"c\.npz is damaged"):
        tf.train.load_checkpoint(str(tmp_path / "c"))


@pytest.mark.parametrize("name", TARGETS)
def test_mutated_files_raise_only_documented_errors(name):
    target, seeds = TARGETS[name]
    choices = random.Random(0)
    for _ in range(150):
        data = bytearray(choices.choice(seeds))
        for _ in range(choices.randint(1, 3)):
            data[choices.randrange(len(data))] = choices.randrange(128)
        target(bytes(data))


def test_a_slow_earlier_save_does_not_become_the_latest(tf, session, tmp_path, monkeypatch):
    session.run(tf.Variable(1.0).initializer)
    saver, write, has_begun = tf.train.Saver(), checkpoints._write, threading.Event()

    def slowly(*arguments):
        if not has_begun.is_set():
            has_begun.set()
            time.sleep(0.3)
        write(*arguments)

    monkeypatch.setattr(checkpoints, "_write", slowly)
    early = threading.Thread(target=saver.save, args=(session, tmp_path / "c", 0))
    early.start()
    has_begun.wait()
    last = saver.save(session, tmp_path / "c", 5)
    early.join()
    assert tf.train.latest_checkpoint(tmp_path) == last
