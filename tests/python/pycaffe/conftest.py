import numpy as np
import pytest
from anygpu import caffe


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    caffe.set_random_seed(0)


@pytest.fixture
def make_net(tmp_path):
    def make(text, phase=caffe.TRAIN, **options):
        (tmp_path / "net.prototxt").write_text(text)
        return caffe.Net("net.prototxt", phase, **options)

    return make


@pytest.fixture
def make_solver(tmp_path):
    def make(net, settings="", kind=caffe.get_solver):
        (tmp_path / "net.prototxt").write_text(net)
        rate = "" if "lr_policy" in settings else "lr_policy: 'fixed'"
        text = f"net: 'net.prototxt' base_lr: 0.1 random_seed: 1 {rate} {settings}"
        (tmp_path / "solver.prototxt").write_text(text)
        return kind("solver.prototxt")

    return make


@pytest.fixture
def feed(rng):
    """Gives the net's inputs new values, and returns copies of them."""

    def fill(net):
        for name in net.inputs:
            net.blobs[name].data[...] = rng.normal(size=net.blobs[name].shape)
        return [np.array(net.blobs[name].data) for name in net.inputs]

    return fill
