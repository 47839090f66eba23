"""Random programs, whose results must not depend on when they look at blobs."""

import numpy as np
from small_nets import conv, dense, inputs, layer

NET = (
    "force_backward: true "
    + inputs(x=(2, 2, 4, 4), y=(2, 3))
    + layer("shift", "Power", "x", "x", "power_param { shift: 0.1 }")
    + conv("conv", "x", 2)
    + layer("norm", "BatchNorm", "conv", "conv")
    + layer("tanh", "TanH", "conv", "conv")
    + dense("left", "conv", 3)
    + layer("drop", "Dropout", "left", "left")
    + dense("right", "conv", 3)
    + layer("sum", "Eltwise", "left right")
    + layer("sigmoid", "Sigmoid", "sum")
    + layer("loss", "EuclideanLoss", "sigmoid y")
)


def arrays_of(solver):
    """Functions that look at one array each."""
    nets = solver.net, solver.test_nets[0]
    blobs = [blob for net in nets for blob in net.blobs.values()]
    blobs += [blob for name in ("conv", "left", "right") for blob in solver.net.params[name]]
    return [lambda b=blob, p=part: getattr(b, p) for blob in blobs for part in ("data", "diff")]


def act(solver, arrays, random):
    net = solver.test_nets[0] if random.random() < 0.2 else solver.net
    low, high = (net._layer_names[i] for i in np.sort(random.integers(len(net.layers), size=2)))
    size = int(random.integers(2, 5))

    def write():
        array = arrays[random.integers(len(arrays))]()
        array[...] = random.normal(size=array.shape)

    def feed():
        for name in net.inputs:
            net.blobs[name].reshape(size, *net.blobs[name].shape[1:])
            net.blobs[name].data[...] = random.normal(size=net.blobs[name].shape)
        net.forward()

    actions = [
        *(write, write, feed, net.forward, net.backward, net.backward, net.clear_param_diffs),
        lambda: net.forward(start=low, end=high),
        lambda: net.backward(start=high, end=low),
        lambda: solver.step(size - 1),
        solver.apply_update,
    ]
    actions[random.integers(len(actions))]()


def test_looking_changes_nothing(make_solver, cases):
    for random in cases:
        settings = "test_iter: 1 test_interval: 4 lr_policy: 'exp' gamma: 0.9 clip_gradients: 1"
        lazy, eager = make_solver(NET, settings), make_solver(NET, settings)
        lazy_arrays, eager_arrays = arrays_of(lazy), arrays_of(eager)
        for seed in random.integers(2**32, size=15):
            act(lazy, lazy_arrays, np.random.default_rng(seed))
            act(eager, eager_arrays, np.random.default_rng(seed))
            expected = [look().copy() for look in eager_arrays]
            for index in random.integers(len(expected), size=random.integers(2)):
                np.testing.assert_allclose(lazy_arrays[index](), expected[index], 1e-2, 1e-3)
        for look, values in zip(lazy_arrays, expected, strict=True):
            np.testing.assert_allclose(look(), values, 1e-2, 1e-3)
