import copy
import pickle

import anygpu as ag
import numpy as np
import pytest
from drawing import check, draw


def test_round_trips(cases, tmp_path):
    for rng in cases:
        host, x = draw(rng)
        ag.save(tmp_path / "x", x)
        swapped = host.astype(host.dtype.newbyteorder())
        for same in (
            pickle.loads(pickle.dumps(x)),
            copy.deepcopy(x),
            ag.load(tmp_path / "x.npy"),
            ag.from_dlpack(host),
            ag.asarray(np.from_dlpack(x)),
            ag.asarray(memoryview(x)),
            ag.asarray(np.asarray(x)),
            ag.asarray(swapped),
        ):
            check(same, host)


def test_a_stored_pickle_opens():
    stored = b"canygpu._exchange\nunpickled\n(C\x02\x80?(I1\ntVbfloat16\nVopencl9:9\ntR."
    with pytest.warns(UserWarning, match="no opencl9:9"):
        x = pickle.loads(stored)
    assert (x.dtype, x.tolist()) == (ag.bfloat16, [1])


def test_files_that_are_not_whole(tmp_path):
    path = tmp_path / "x.npy"
    ag.save(path, ag.ones(99))
    with pytest.raises(TypeError):
        ag.save(path, "text")
    assert ag.load(path).sum() == 99
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match=r"x\.npy is not a whole"):
        ag.load(path)


def test_text_is_numpys_with_the_device():
    host = np.arange(7000, dtype="int32").reshape(7, 1000)
    x = ag.asarray(host)
    assert str(x) == str(host)
    assert repr(x[0, :2]) == f"Array([0, 1], dtype=int32, device='{x.device}')"
    assert f"{x[0, 1] / 3:.2f} {x[0, 2]}" == "0.33 2"
    assert ag.jit(repr)(x).startswith("Array(traced, shape=(7, 1000)")


def test_numpys_functions_take_our_arrays():
    x = ag.arange(4.0)
    assert (np.sum(x), np.mean(x), np.std(x[:2]), np.argmax(x)) == (6, 1.5, 0.5, 3)
    assert np.reshape(x, (2, 2)).shape == (2, 2)
    assert np.dtype(x.dtype) == x.dtype == np.float32
