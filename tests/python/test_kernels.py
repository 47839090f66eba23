import anygpu as ag
import numpy as np
import pytest
from drawing import check

pytestmark = pytest.mark.opencl

SCALE = """
// scale(decoy) {
kernel void scale(global const float* x,
                  global float* y, float factor) {
  y[get_global_id(0)] += factor * x[get_global_id(0)];
}"""


def test_a_kernel_writes_through_a_view():
    x, y = ag.arange(4.0), ag.ones((4, 2))
    ag.Kernel(SCALE, "scale")(x[::-1], y[:, 1], 2, items=4, group=2)
    assert y.T.tolist() == [[1, 1, 1, 1], [7, 5, 3, 1]]
    with pytest.raises(TypeError, match=r"x\" cannot take int64\[4\]"):
        ag.Kernel(SCALE, "scale")(ag.arange(4), y, 2, items=4)


def test_elementwise():
    kernel = ag.ElementwiseKernel(
        "z = twice(a) * x + y; odd = i % 2", "a, x, y", "z, odd", "T twice(T v) { return 2 * v; }"
    )
    z, odd = ag.jit(lambda x: kernel(1.5, x, x[:, None], dtype=[float, bool]))(ag.arange(3.0))
    check(z, 3 * np.arange(3) + np.arange(3)[:, None], "float32")
    assert odd.ravel().tolist() == [i % 2 == 1 for i in range(9)]
    assert kernel(1, ag.ones(0), 2)[0].shape == (0,)


def test_reduction(rng):
    host = rng.integers(99, size=(3, 2001), dtype="int32")
    kernel, x = ag.ReductionKernel("a * b", "a ^ b", "0", "a, b"), ag.asarray(host)
    for axis in (None, 0, 1):
        check(kernel(x, x[0], axis=axis), np.bitwise_xor.reduce(host * host[0], axis))


def test_errors_point_into_the_users_text():
    with pytest.raises(ag.Error, match=r"scale, line 5: .*\+= fator"):
        ag.Kernel(SCALE.replace("= factor", "= fator"), "scale")(ag.ones(1), ag.ones(1), 2, items=1)
    with pytest.raises(ag.Error, match="operation, line 2: z = w"):
        ag.ElementwiseKernel("z = x;\nz = w", "x", "z")(ag.ones(2))
    good, bad = (ag.ElementwiseKernel(text, "x", "z") for text in ("z = x + 3", "z = x + v"))
    with pytest.raises(ag.Error, match=r"operation, line 1: z = x \+ v"):
        bad(good(ag.sin(ag.ones(5)))).tolist()
    with pytest.raises(ag.Error, match="OpenCL"):
        ag.ElementwiseKernel("z = x", "x", "z")(ag.ones(2, device="cpu"))


def test_a_vulkan_device_names_an_opencl_one():
    vulkan = [device for device in ag.devices() if device.id.startswith("vulkan")]
    if not vulkan:
        pytest.skip("needs a Vulkan driver")
    x, y = (ag.ones(4, device=vulkan[0]) for _ in range(2))
    with pytest.raises(ag.Error, match=r"needs an OpenCL device.*ANYGPU_DEVICE=opencl\d:\d"):
        ag.Kernel(SCALE, "scale")(x, y, 2, items=4)
