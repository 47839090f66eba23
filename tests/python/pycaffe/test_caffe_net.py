import gc
import os
import subprocess
import sys

import anygpu as ag
import numpy as np
import pytest
from anygpu import caffe
from small_nets import (
    Reference,
    assert_close,
    conv,
    dense,
    diffs_of,
    inputs,
    layer,
    regression,
    weights_of,
)

FORCED = "force_backward: true\n"


@pytest.mark.sampled
def test_both_passes_give_every_blob(make_net, feed):
    net = make_net(FORCED + regression())
    # Blobs are computed late at first, and stored once they have been read a few times.
    for _ in range(4):
        expected = Reference(weights_of(net), *feed(net))
        net.clear_param_diffs()
        assert_close(net.forward()["loss"], expected.loss)
        assert_close(net.backward()["x"], expected.x_diff)
        assert_close(net.blobs["hidden"].data, expected.hidden)
        assert_close(net.blobs["hidden"].diff, expected.hidden_diff)
        assert_close(diffs_of(net), expected.gradients)


def test_diffs_of_parameters_add_up_and_inputs_get_none_unless_forced(make_net, feed):
    net = make_net(regression())
    expected = Reference(weights_of(net), *feed(net))
    for _ in range(2):
        net.forward()
        assert not net.backward()["x"].any()
    assert_close(diffs_of(net), [2 * each for each in expected.gradients])


def test_a_blob_keeps_the_values_of_its_pass_when_inputs_and_weights_change(make_net, feed):
    net = make_net(regression())
    expected = Reference(weights_of(net), *feed(net))
    net.forward()
    feed(net)
    net.params["hidden"][0].data[...] = 7
    net.save("changed.caffemodel")
    assert_close(net.blobs["hidden"].data, expected.hidden)


def test_ranges_of_layers_see_what_is_written_between_them(make_net, feed):
    net = make_net(FORCED + regression())
    weights = weights_of(net)
    expected = Reference(weights, *feed(net))
    assert_close(net.forward(end="tanh")["hidden"], expected.hidden)
    net.blobs["hidden"].data[:, 0] = 0
    expected.hidden[:, 0] = 0
    assert_close(
        net.forward(start="out", end="out")["out"], expected.hidden @ weights[2].T + weights[3]
    )
    net.blobs["out"].diff[...] = 1
    assert_close(net.backward(start="out", end="out")["hidden"], np.ones((4, 2)) @ weights[2])
    assert_close(net.params["out"][0].diff, np.ones((2, 4)) @ expected.hidden)


def test_backward_layer_by_layer_is_the_whole_pass(make_net, feed):
    net = make_net(FORCED + regression())
    for _ in range(4):
        expected = Reference(weights_of(net), *feed(net))
        net.forward()
        for name in reversed(net._layer_names):
            net.backward(start=name, end=name)
        assert_close(net.blobs["x"].diff, expected.x_diff)


def test_arrays_that_are_kept_stay_live(make_net, rng):
    net = make_net(regression())
    x, y, hidden = (net.blobs[name].data for name in ("x", "y", "hidden"))
    bias = net.params["hidden"][1].data
    for _ in range(3):
        x[...], bias[...] = rng.normal(size=x.shape), rng.normal(size=bias.shape)
        expected = Reference(weights_of(net), x, y)
        net.forward()
        assert_close(hidden, expected.hidden)


def test_blobs_outlive_their_net(make_net, feed):
    net = make_net(regression())
    expected = Reference(weights_of(net), *feed(net))
    net.forward()
    blob = net.blobs["hidden"]
    del net
    gc.collect()
    assert_close(blob.data, expected.hidden)


def test_a_layer_in_place_on_an_input_has_its_gradient(make_net, feed):
    net = make_net(
        FORCED + inputs(x=(2, 3)) + layer("square", "Power", "x", "x", "power_param { power: 2 }")
    )
    (x,) = feed(net)
    assert_close(net.forward()["x"], x**2)
    assert_close(net.backward(x=np.ones((2, 3)))["x"], 2 * x)


def test_splits_have_caffes_names_and_sum_their_diffs(make_net, feed):
    net = make_net(
        FORCED
        + inputs(x=(2, 3))
        + layer("product", "Eltwise", "x x", options="eltwise_param { operation: PROD }")
    )
    assert list(net.blobs) == ["x", "x_input_0_split_0", "x_input_0_split_1", "product"]
    assert [each.type for each in net.layers] == ["Input", "Split", "Eltwise"]
    assert net.bottom_names["product"] == net.top_names["x_input_0_split"]
    (x,) = feed(net)
    net.forward()
    assert_close(net.backward(product=np.ones((2, 3)))["x"], 2 * x)
    assert_close(net.blobs["x_input_0_split_1"].diff, x)


def test_a_shared_parameter_gets_both_gradients(make_net, feed):
    shared = "param { name: 'w' } param { name: 'b' }"
    net = make_net(
        inputs(x=(2, 3))
        + dense("a", "x", 3, shared)
        + dense("b", "a", 3, shared + " loss_weight: 2")
    )
    (x,) = feed(net)
    w, b = (blob.data for blob in net.params["a"])
    net.forward()
    net.backward()
    twos = np.full((2, 3), 2)
    assert net.blob_loss_weights["b"] == 2
    assert_close(net.params["b"][0].diff, twos.T @ (x @ w.T + b) + (twos @ w).T @ x)


def test_dropout_has_one_mask_for_both_passes_and_a_new_one_next_time(make_net):
    net = make_net(FORCED + inputs(x=(8, 32)) + layer("drop", "Dropout", "x"))
    ones = np.ones((8, 32))
    first = net.forward(x=ones)["drop"].copy()
    second = net.forward()["drop"].copy()
    assert (first != second).any()
    assert_close(net.backward(drop=ones)["x"], second)


def test_statistics_change_once_in_each_forward_pass(make_net, feed):
    net = make_net(
        FORCED + inputs(x=(6, 2)) + layer("norm", "BatchNorm", "x") + dense("out", "norm", 1)
    )
    (x,) = feed(net)
    net.forward()
    net.backward()
    assert abs(net.blobs["norm"].data.mean()) < 1e-5
    assert_close([net.params["norm"][i].data for i in (0, 2)], [x.mean(0), np.ones(1)])


def test_a_recurrent_layer_carries_its_state_between_passes(make_net, rng):
    options = "recurrent_param { num_output: 3 weight_filler { type: 'gaussian' } }"
    net = make_net(
        FORCED + inputs(x=(4, 1, 2), go=(4, 1)) + layer("h", "LSTM", "x go", options=options)
    )
    x, go = rng.normal(size=(4, 1, 2)), np.array([[0], [1], [1], [1]])
    whole = net.forward(x=x, go=go)["h"].copy()
    gradient = net.backward(h=np.ones((4, 1, 3)))["x"].copy()
    net.blobs["x"].reshape(2, 1, 2)
    net.blobs["go"].reshape(2, 1)
    net.forward(x=x[:2], go=go[:2])
    assert_close(net.forward(x=x[2:], go=go[2:])["h"], whole[2:])
    assert_close(net.backward(h=np.ones((2, 1, 3)))["x"], gradient[2:])


def test_reshaping_an_input(make_net, rng):
    net = make_net(inputs(x=(1, 2, 5, 5)) + conv("conv", "x", 3) + layer("relu", "ReLU", "conv"))
    w, b = (blob.data for blob in net.params["conv"])
    for side in (5, 9, 4, 9, 5):
        net.blobs["x"].reshape(2, 2, side, side)
        if side == 4:
            net.reshape()
            assert (net.blobs["relu"].num, net.blobs["relu"].width) == (2, 2)
        x = rng.normal(size=(2, 2, side, side))
        net.forward(x=x)
        windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
        assert_close(
            net.blobs["conv"].data, np.einsum("ncyxij,ocij->noyx", windows, w) + b[:, None, None]
        )
    net.blobs["x"].reshape(1, 3, 5, 5)
    with pytest.raises(ag.Error, match=r'net.prototxt:2: layer "conv": its parameter 0 has'):
        net.forward()


def test_forward_all_and_forward_backward_all_take_any_number_of_items(make_net, rng):
    net = make_net(FORCED + inputs(x=(4, 3)) + dense("out", "x", 2))
    w, b = (blob.data for blob in net.params["out"])
    x, diff = rng.normal(size=(10, 3)), rng.normal(size=(10, 2))
    assert_close(net.forward_all(x=x)["out"], x @ w.T + b)
    data, diffs = net.forward_backward_all(x=x, out=diff)
    assert_close([data["out"], diffs["x"]], [x @ w.T + b, diff @ w])


@pytest.mark.parametrize("save", ["save", "save_hdf5"])
def test_saving_and_loading(make_net, save):
    text = inputs(x=(1, 2, 4, 4)) + conv("hidden", "x", 3) + dense("out", "hidden", 2)
    net = make_net(text)
    net.params["hidden"][0].data[0, 1] = np.arange(9).reshape(3, 3)
    getattr(net, save)("weights")
    other = make_net(text)
    kept = other.params["out"][0].data
    other.copy_from("weights")
    assert_close(kept, net.params["out"][0].data)
    assert_close(weights_of(caffe.Net("net.prototxt", "weights", caffe.TEST)), weights_of(net))


def test_a_parameter_can_be_reshaped_and_back(make_net, feed):
    net = make_net(inputs(x=(1, 2, 4, 4)) + conv("out", "x", 3))
    feed(net)
    before = net.forward()["out"].copy()
    blob = net.params["out"][0]
    values = blob.data.copy()
    blob.reshape(3, 18)
    assert_close(blob.data, values.reshape(3, 18))
    blob.reshape(3, 2, 3, 3)
    assert_close(net.forward()["out"], before)


def test_sharing_parameters(make_net, feed):
    net, other, third = (make_net(regression()) for _ in range(3))
    x, y = feed(other)
    other.forward()
    other.share_with(net)
    third.params["out"][1] = net.params["out"][1]
    net.params["out"][1].data[...] = 3
    assert_close(other.forward()["loss"], Reference(weights_of(net), x, y).loss)
    assert (third.params["out"][1].data == 3).all()
    other.backward()
    assert not net.params["out"][1].diff.any()


def test_level_and_stages(make_net):
    text = inputs(x=(1,)) + layer("a", "TanH", "x", options="include { min_level: 1 stage: 's' }")
    assert make_net(text, level=1).outputs == ["x"]
    assert make_net(text, level=1, stages=["s"]).outputs == ["a"]


def test_callbacks_see_each_layer(make_net, feed):
    net = make_net(regression())
    expected = Reference(weights_of(net), *feed(net))
    seen = {}
    net.after_forward(lambda index: seen.update({index: net.blobs["hidden"].data.copy()}))
    net.forward()
    assert list(seen) == [0, 1, 2, 3, 4]
    assert_close([np.tanh(seen[1]), seen[2]], [expected.hidden] * 2)


def test_a_seed_repeats_the_fillers(make_net):
    def weights(seed):
        caffe.set_random_seed(seed)
        return make_net(regression()).params["out"][0].data

    assert (weights(1) == weights(1)).all()
    assert (weights(1) != weights(2)).all()


def test_a_wrong_label_is_an_error_that_passes(make_net):
    net = make_net(inputs(x=(1, 2), label=(1,)) + layer("loss", "SoftmaxWithLoss", "x label"))
    with pytest.raises(ag.Error, match="the label 5 is not one of its 2 classes"):
        net.forward(x=np.zeros((1, 2)), label=np.array([5]))
    assert_close(net.forward(x=np.zeros((1, 2)), label=np.array([1]))["loss"], np.log(2))


def test_mistakes_are_explained(make_net):
    net = make_net(regression())
    with pytest.raises(RuntimeError, match="Could not open file missing"):
        caffe.Net("missing", caffe.TEST)
    with pytest.raises(ValueError, match="'relu' is not a layer; the net has input, hidden"):
        net.forward(end="relu")
    with pytest.raises(ValueError, match=r"must be the blobs \['x', 'y'\]"):
        net.forward(x=np.zeros((4, 3)))
    with pytest.raises(ValueError, match="another batch size"):
        net.forward(x=np.zeros((1, 3)), y=np.zeros((1, 2)))
    with pytest.raises(ag.Error, match=r'net.prototxt:1: .* has the top "z"'):
        make_net(layer("a", "TanH", "z"))


def run_script(code, **variables):
    command = [sys.executable, "-m", "anygpu", "run", "-c", code]
    return subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=True
    )


def test_anygpu_run_gives_the_name_caffe(make_net):
    make_net(regression())
    code = """
import caffe
from caffe.proto import caffe_pb2
from caffe.io import Transformer
caffe.set_mode_gpu()
caffe.set_device(99)
print(caffe.Net("net.prototxt", caffe_pb2.TEST).outputs)"""
    done = run_script(code, ANYGPU_DEVICE="")
    assert done.stdout == "['loss']\n"
    assert "There is no GPU for set_device(99)" in done.stderr


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_is_refused(make_net):
    make_net(regression())
    code = """
import os, caffe
net = caffe.Net("net.prototxt", caffe.TEST)
if os.fork() == 0:
    try:
        net.forward()
    except ValueError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()"""
    assert "spawn" in run_script(code).stdout
