import copy
import io
import pickle
import zipfile

import pytest
import torch
from comparing import DEVICE, assert_same, on


def state():
    base = torch.randn(4, 6)
    return {
        "base": base,
        "images": torch.randn(2, 3, 4, 4).contiguous(memory_format=torch.channels_last),
        "narrow": torch.randn(5).bfloat16(),
        "flags": torch.rand(7) < 0.5,
        "count": torch.tensor(1 << 40),
        "nothing": torch.zeros(0, 3),
    }


def saved(value, **options):
    file = io.BytesIO()
    torch.save(value, file, **options)
    return io.BytesIO(file.getvalue())


COPIES = {
    "zip": lambda x: torch.load(saved(x)),
    "old_format": lambda x: torch.load(
        saved(x, _use_new_zipfile_serialization=False), weights_only=False
    ),
    "by_the_cpu": lambda x: torch.load(saved(torch.load(saved(x), "cpu")), DEVICE),
    "deepcopy": copy.deepcopy,
}


@pytest.mark.opencl
@pytest.mark.parametrize("way", COPIES)
def test_a_copy_has_the_values_and_the_aliases(way):
    expected = state()
    ours = on(DEVICE, expected)
    for each in (expected, ours):
        each["view"] = each["base"].t()[1:]
    loaded = COPIES[way](ours)
    assert {x.device.type for x in loaded.values()} == {DEVICE}
    assert loaded["images"].stride() == expected["images"].stride()
    assert_same(ours, expected, 0)
    for each in (expected, loaded):
        each["view"] += 1
    assert_same(loaded, expected, 0)
    assert not torch.equal(ours["base"], loaded["base"])


def test_tensors_are_pickled_and_printed():
    x = torch.arange(3.0, device=DEVICE)
    assert repr(pickle.loads(pickle.dumps(x))) == "tensor([0., 1., 2.], device='anygpu:0')"


def test_the_result_of_a_convolution_is_saved_in_the_order_of_its_strides():
    y = torch.conv2d(*on(DEVICE, (torch.randn(2, 3, 5, 5), torch.randn(4, 3, 2, 2))))
    assert_same(y, torch.load(saved(y), "cpu"), 0)


def test_a_file_that_was_saved_on_cuda_loads():
    expected, file = state(), io.BytesIO()
    with zipfile.ZipFile(saved(expected)) as source, zipfile.ZipFile(file, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"X\3\0\0\0cpu", b"X\6\0\0\0cuda:0"))
    loaded = torch.load(io.BytesIO(file.getvalue()), DEVICE if torch.cuda.is_available() else None)
    assert loaded["base"].device.type == DEVICE
    assert_same(loaded, expected, 0)
