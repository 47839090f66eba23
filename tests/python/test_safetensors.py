"""Trees in safetensors files."""

import dataclasses
from typing import NamedTuple

import anygpu as ag
import numpy as np
import pytest
import safetensors
import safetensors.numpy
from drawing import EVERY_TYPE, run_python


@dataclasses.dataclass
class Layer:
    weights: object
    bias: object = None
    heads: int = 2


class State(NamedTuple):
    layers: list
    step: int


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tree.safetensors"


@pytest.mark.parametrize("dtype", sorted({*EVERY_TYPE, "bfloat16", "complex64"}))
def test_arrays_keep_their_types(path, dtype):
    x = ag.astype(ag.arange(6.0).reshape(2, 3) * 1.1, dtype)
    arrays = [x.T, x[0, 1], x[:0]]
    ag.save_safetensors(path, arrays)
    for loaded, saved in zip(ag.load_safetensors(path), arrays, strict=True):
        assert (loaded.dtype, loaded.shape) == (saved.dtype, saved.shape)
        assert loaded.tolist() == saved.tolist()


def test_containers_and_plain_values_come_back(path):
    plain = {"z": (1, 0.1, None), 3: [True, "text", float("inf")], "empty": {}}
    ag.save_safetensors(path, {"plain": plain, "x": np.arange(2)})
    loaded = ag.load_safetensors(path, device="cpu")
    assert repr(loaded["plain"]) == repr(plain)
    assert (loaded["x"].tolist(), loaded["x"].device.id) == ([0, 1], "cpu")


def test_like_gives_the_classes_and_checks_the_file(path):
    ag.save_safetensors(path, State([Layer(ag.ones(2), heads=4)], 7))
    assert ag.load_safetensors(path)["layers"][0]["heads"] == 4
    state = ag.load_safetensors(path, State([Layer(ag.zeros(2))], 0))
    assert (state.layers[0].weights.tolist(), state.layers[0].heads, state.step) == ([1, 1], 4, 7)
    for layers, text in [
        ([Layer(ag.zeros(3))], "has the shape"),
        ([Layer(ag.zeros(2), ag.zeros(1))], "lacks 'layers.0.bias'"),
        ([], "which `like` lacks"),
    ]:
        with pytest.raises(ag.Error, match=text):
            ag.load_safetensors(path, State(layers, 0))


def test_other_programs_share_the_files(path):
    ag.save_safetensors(path, {"a": [Layer(ag.ones(2))]}, metadata={"format": "pt"})
    assert safetensors.numpy.load_file(path)["a.0.weights"].tolist() == [1, 1]
    with safetensors.safe_open(path, "numpy") as opened:
        metadata = opened.metadata()
    assert metadata["format"] == "pt"
    for kept in None, metadata:
        safetensors.numpy.save_file({"b.0": np.arange(2)}, path, kept)
        assert ag.load_safetensors(path)["b.0"].tolist() == [0, 1]
        assert ag.load_safetensors(path, {"b": [ag.zeros(2)]})["b"][0].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("tree", "text"),
    [
        ({"f": print}, "'f' is a builtin"),
        ({"a.b": np.ones(1), "a": {"b": np.ones(1)}}, "two leaves"),
        ({(1, 2): 3}, "strings or ints"),
        ([np.ones(1, complex)], "complex128"),
    ],
)
def test_a_failure_leaves_the_old_file(path, tree, text):
    ag.save_safetensors(path, [1])
    with pytest.raises((TypeError, ValueError), match=text):
        ag.save_safetensors(path, tree)
    assert ag.load_safetensors(path) == [1]
    assert list(path.parent.iterdir()) == [path]


def test_permissions_are_those_of_other_files(path):
    other = path.with_name("other")
    other.touch()
    ag.save_safetensors(path, ag.ones(1))
    assert path.stat().st_mode == other.stat().st_mode
    assert ag.load_safetensors(path).tolist() == [1]


def test_a_truncated_file_is_named(path):
    ag.save_safetensors(path, [ag.ones(9)])
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ag.Error, match=r"tree\.safetensors is not a whole"):
        ag.load_safetensors(path)


def test_a_missing_library_is_named():
    code = "import sys; sys.modules['safetensors'] = None; import anygpu as ag"
    assert "pip install" in run_python("-c", f"{code}; ag.load_safetensors('x')", status=1)
