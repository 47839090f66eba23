import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import anygpu as ag
import numpy as np
import pytest
from anygpu import caffe
from small_nets import Reference, assert_close, conv, dense, diffs_of, layer, regression, weights_of


def anygpu(*words):
    command = [sys.executable, "-m", "anygpu", *words]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr


@pytest.fixture
def digits(rng):
    """A net on a database."""
    images = rng.integers(256, size=(12, 6, 6), dtype=np.uint8)
    Path("images").write_bytes(struct.pack(">4i", 2051, *images.shape) + images.tobytes())
    Path("labels").write_bytes(struct.pack(">2i", 2049, 12) + bytes([0, 1, 2] * 4))
    anygpu("convert_mnist_data", "images", "labels", "lmdb")
    source = (
        "data_param { source: 'lmdb' batch_size: 4 } transform_param { scale: 0.004 mean_value: 9 }"
    )
    return (
        layer("data", "Data", "", "x label", source)
        + conv("hidden", "x", 3)
        + layer("relu", "ReLU", "hidden", "hidden")
        + dense("out", "hidden", 3)
        + layer("loss", "SoftmaxWithLoss", "out label")
        + layer("accuracy", "Accuracy", "out label")
    )


@pytest.mark.sampled
def test_after_a_step_blobs_are_those_from_before_its_update(make_solver, feed):
    solver = make_solver(regression())
    net = solver.net
    for iteration in range(4):
        before = weights_of(net)
        expected = Reference(before, *feed(net))
        solver.step(1)
        feed(net)
        steps = [0.1 * each for each in expected.gradients]
        assert solver.iter == iteration + 1
        assert_close(weights_of(net), [w - step for w, step in zip(before, steps, strict=True)])
        assert_close(diffs_of(net), steps)
        assert_close(net.blobs["hidden"].data, expected.hidden)
        assert_close(net.blobs["out"].diff, expected.out_diff)


def test_a_step_is_one_graph_until_a_blob_is_looked_at(make_solver):
    make_solver(regression(), "display: 5")
    code = """
import sys, caffe
solver = caffe.get_solver("solver.prototxt")
for _ in range(8):
    solver.step(1)
    solver.net.blobs["loss"].data, solver.net.params["out"][0].diff
print("looking", file=sys.stderr)
solver.net.blobs["hidden"].data, solver.net.blobs["out"].data
print("stepping", file=sys.stderr)
solver.step(8)"""
    command = [sys.executable, "-m", "anygpu", "run", "-c", code]
    variables = os.environ | {"ANYGPU_DEBUG": "start"}
    log = subprocess.run(command, env=variables, capture_output=True, text=True, check=True).stderr
    plans = [part.count("planned") for part in re.split("looking|stepping", log.split("Using")[-1])]
    assert plans == [1, 1, 0]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (
            caffe.SGDSolver,
            "momentum: 0.9 weight_decay: 0.01 lr_policy: 'step' stepsize: 2 gamma: 0.5",
        ),
        (caffe.NesterovSolver, "type: 'Nesterov' momentum: 0.9 iter_size: 2"),
        (caffe.AdaGradSolver, "type: 'AdaGrad' delta: 0.01"),
        (caffe.RMSPropSolver, "type: 'RMSProp' delta: 0.01 clip_gradients: 0.5"),
        (caffe.AdaDeltaSolver, "type: 'AdaDelta' momentum: 0.9 delta: 0.001"),
        (caffe.AdamSolver, "type: 'Adam' momentum: 0.9 delta: 0.01"),
    ],
)
def test_solve_trains_and_logs_like_the_program(make_solver, digits, capfd, kind, settings):
    schedule = "max_iter: 6 display: 3 average_loss: 2 test_iter: 2 test_interval: 3"
    solver = make_solver(digits, f"{settings} {schedule} snapshot_prefix: 'run'", kind)
    program_log = anygpu("train", "-solver", "solver.prototxt")
    trained = caffe.Net("net.prototxt", caffe.TEST, weights="run_iter_6.caffemodel")
    solver.solve()
    assert_close(weights_of(solver.net), weights_of(trained))

    def figures(log):
        return np.array(re.findall(r"(?:loss|accuracy|lr) = (\S+)", log), float)

    assert len(figures(program_log)) == 15
    assert_close(figures(capfd.readouterr().err), figures(program_log))


def test_the_class_chooses_the_type(make_solver, feed):
    solver = make_solver(regression(), "momentum: 0.9", caffe.AdamSolver)
    feed(solver.net)
    solver.step(1)
    assert_close(abs(solver.net.params["out"][1].diff), np.full(2, 0.1))


def test_passes_by_hand_and_apply_update_make_a_step(make_solver, digits):
    fused, manual = (make_solver(digits, "momentum: 0.9 weight_decay: 0.1") for _ in range(2))
    fused.step(3)
    for _ in range(3):
        manual.net.clear_param_diffs()
        manual.net.forward()
        manual.net.backward()
        manual.apply_update()
    assert manual.iter == 3
    assert_close(weights_of(manual.net), weights_of(fused.net))
    assert_close(manual.net.blobs["hidden"].data, fused.net.blobs["hidden"].data)


def test_a_test_net_has_the_trained_weights_and_keeps_its_blobs(make_solver, feed):
    solver = make_solver(regression(), "test_iter: 1 test_interval: 100")
    feed(solver.net)
    solver.step(2)
    test_net = solver.test_nets[0]
    expected = Reference(weights_of(solver.net), *feed(test_net))
    test_net.forward()
    solver.step(2)
    assert_close(test_net.blobs["out"].data, expected.out)


def test_callbacks_can_change_the_data_and_the_gradients(make_solver, feed):
    solver = make_solver(regression())
    before = weights_of(solver.net)

    def freeze():
        solver.net.params["out"][0].diff[...] = 0

    solver.add_callback(lambda: feed(solver.net), freeze)
    solver.step(2)
    after = weights_of(solver.net)
    assert (after[2] == before[2]).all()
    assert (after[0] != before[0]).all()


def test_the_rate_can_be_set(make_solver, feed):
    solver = make_solver(regression(), "max_iter: 7")
    solver.step(1)
    expected = Reference(weights_of(solver.net), *feed(solver.net))
    solver.param.base_lr = 0.5
    solver.step(1)
    assert (solver.lr, solver.param.max_iter) == (0.5, 7)
    assert_close(diffs_of(solver.net), [0.5 * each for each in expected.gradients])
    with pytest.raises(AttributeError, match="only base_lr"):
        solver.param.max_iter = 8


def test_the_iteration_can_be_set(make_solver):
    solver = make_solver(regression(), "lr_policy: 'exp' gamma: 0.5")
    solver.set_iter(2)
    solver.step(1)
    assert (solver.iter, solver.lr) == (3, pytest.approx(0.1 / 8))


def test_a_restored_solver_goes_on_alike(make_solver, digits):
    settings = "momentum: 0.9 snapshot: 3 snapshot_prefix: 'run'"
    first = make_solver(digits, settings)
    first.step(5)
    second = make_solver(digits, settings)
    second.restore("run_iter_3.solverstate")
    second.step(2)
    second.snapshot()
    assert Path("run_iter_5.caffemodel").exists()
    assert_close(weights_of(second.net), weights_of(first.net))


@pytest.mark.opencl
def test_a_solver_follows_a_change_of_device(make_solver, digits, monkeypatch):
    text = digits.replace("mean_value: 9", "mean_file: 'mean'")
    Path("mean").write_bytes(
        caffe.io.array_to_blobproto(np.full((1, 1, 6, 6), 99)).SerializeToString()
    )
    moved = make_solver(text, "momentum: 0.9")
    moved.step(2)
    monkeypatch.setenv("ANYGPU_DEVICE", "cpu")
    moved.step(2)
    resident = make_solver(text, "momentum: 0.9")
    resident.step(4)
    assert_close(weights_of(moved.net), weights_of(resident.net))


def test_what_is_not_supported_is_refused(make_solver):
    with pytest.raises(NotImplementedError, match="anygpu train -gpu all"):
        caffe.set_solver_count(2)
    precision = ag.default_precision()
    ag.set_default_precision("fp16")
    try:
        with pytest.raises(ag.Error, match="use bf16"):
            make_solver(regression())
    finally:
        ag.set_default_precision(precision)
