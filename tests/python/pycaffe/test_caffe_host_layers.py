import gc
import weakref

import h5py
import numpy as np
import pytest
from anygpu import caffe
from small_nets import Reference, assert_close, dense, inputs, layer, regression, weights_of


def python_layer(name, kind, bottoms="", tops=None, text="", options=""):
    where = f"python_param {{ module: '{__name__}' layer: '{kind.__name__}' param_str: '{text}' }}"
    return layer(name, "Python", bottoms, tops, f"{where} {options}")


class Tanh(caffe.Layer):
    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        top[0].data[...] = np.tanh(bottom[0].data)

    def backward(self, top, propagate_down, bottom):
        assert propagate_down == [True]
        bottom[0].diff[...] = top[0].diff * (1 - top[0].data ** 2)


class GrowingBatches(caffe.Layer):
    def setup(self, bottom, top):
        self.random, self.size = np.random.default_rng(0), int(self.param_str)

    def reshape(self, bottom, top):
        self.size += 1
        top[0].reshape(self.size, 3)
        top[1].reshape(self.size, 2)

    def forward(self, bottom, top):
        for blob in top:
            blob.data[...] = self.random.normal(size=blob.shape)


class Level(caffe.Layer):
    """A loss, whose parameter learns its bottom's mean."""

    def setup(self, bottom, top):
        self.blobs.add_blob(1)
        self.level = self.blobs[0].data
        self.level[...] = 5
        top[0].reshape(1)

    def forward(self, bottom, top):
        top[0].data[...] = (self.level - bottom[0].data.mean()) ** 2 / 2

    def backward(self, top, propagate_down, bottom):
        self.blobs[0].diff[...] += top[0].diff * (self.level - bottom[0].data.mean())


class Broken(caffe.Layer):
    def forward(self, bottom, top):
        raise KeyError(self.phase)


@pytest.mark.sampled
def test_python_layers_train_with_changing_shapes(make_solver):
    source = python_layer("source", GrowingBatches, "", "x y", "2")
    solver = make_solver(regression(python_layer("tanh", Tanh, "hidden", "hidden"), source))
    net = solver.net
    for size in (4, 5, 6):
        before = weights_of(net)
        solver.step(1)
        expected = Reference(before, net.blobs["x"].data, net.blobs["y"].data)
        assert net.blobs["out"].shape == (size, 2)
        assert_close(net.blobs["out"].data, expected.out)
        assert_close(
            weights_of(net), [w - 0.1 * g for w, g in zip(before, expected.gradients, strict=True)]
        )


def test_a_python_layers_parameter_is_learned_shared_and_saved(make_solver):
    text = inputs(x=(2,)) + python_layer("level", Level, "x", options="loss_weight: 2")
    solver = make_solver(text, "test_iter: 1 test_interval: 9")
    solver.step(3)
    solver.net.save("weights")
    for net in solver.net, solver.test_nets[0], caffe.Net("net.prototxt", "weights", caffe.TEST):
        assert_close(net.params["level"][0].data, 5 * 0.8**3)


def test_a_python_layers_exception_arrives_as_it_is(make_net):
    net = make_net(python_layer("broken", Broken), caffe.TEST)
    with pytest.raises(KeyError, match=str(caffe.TEST)):
        net.forward()


def test_a_layer_that_refers_to_its_net_is_collected(make_net):
    net = make_net(python_layer("broken", Broken))
    net.layers[0].net = net
    reference = weakref.ref(net)
    del net
    gc.collect()
    assert reference() is None


def test_memory_data_goes_round_its_arrays(make_net):
    sizes = "memory_data_param { batch_size: 2 channels: 1 height: 1 width: 3 }"
    net = make_net(layer("data", "MemoryData", "", "x label", sizes) + layer("y", "AbsVal", "x"))
    with pytest.raises(RuntimeError, match="call set_input_arrays"):
        net.forward()
    data, labels = (
        -np.arange(12, dtype=np.float32).reshape(4, 1, 1, 3),
        np.arange(4, dtype=np.float32),
    )
    net.set_input_arrays(data, labels)
    for first in (0, 2, 0):
        data -= 1
        results = net.forward()
        assert_close(results["y"], -data[first : first + 2])
        assert_close(results["label"], labels[first : first + 2].reshape(2, 1, 1, 1))
    with pytest.raises(RuntimeError, match="not a multiple of the batch size"):
        net.set_input_arrays(data[:3], labels[:3])


def test_hdf5_output_writes_the_latest_batch(make_net, feed):
    output = layer(
        "write", "HDF5Output", "abs label", "", "hdf5_output_param { file_name: 'out.h5' }"
    )
    net = make_net(inputs(x=(2, 3), label=(2,)) + layer("abs", "AbsVal", "x") + output)
    for _ in range(2):
        x, labels = feed(net)
        net.forward()
        with h5py.File("out.h5") as file:
            assert_close(file["data"][:], abs(x).reshape(2, 3, 1, 1))
            assert_close(file["label"][:], labels.reshape(2, 1, 1, 1))


@pytest.mark.parametrize("selector", [[1, 0, 2, 0], [0, 0, 0, 0], [1, 1, 1, 1]])
def test_filter_passes_on_the_selected_rows(make_net, rng, selector):
    text = (
        inputs(x=(4, 3), chosen=(4,))
        + layer("rows", "Filter", "x chosen")
        + dense("out", "rows", 2)
    )
    net = make_net("force_backward: true " + text)
    w, b = (blob.data for blob in net.params["out"])
    x, is_chosen = rng.normal(size=(4, 3)), np.array(selector) != 0
    assert_close(net.forward(x=x, chosen=np.array(selector))["out"], x[is_chosen] @ w.T + b)
    net.blobs["out"].diff[...] = 1
    assert_close(net.backward()["x"], is_chosen[:, None] * w.sum(0))


def test_the_list_of_types_has_them_all():
    assert {"Convolution", "Filter", "HDF5Output", "MemoryData", "Python"} < set(
        caffe.layer_type_list()
    )
