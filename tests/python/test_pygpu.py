import json

import anygpu as ag
import numpy as np
import pygpu_cases
import pytest
from anygpu import pygpu
from anygpu.pygpu import blas, gpuarray
from anygpu.pygpu.elemwise import GpuElemwise, arg, as_argument
from anygpu.pygpu.reduction import ReductionKernel


@pytest.fixture
def context():
    return pygpu.init(ag.default_device().id)


def test_arrays(context):
    assert context.devname == ag.default_device().name
    x = gpuarray.array([[1, 2], [3, 4]], "float32", context=context)
    x[0] = (x.T + 1)[1]
    assert (x.dtype, x.context, np.asarray(x).tolist()) == (np.float32, context, [[3, 5], [3, 4]])
    assert pygpu.zeros((2, 3), context=context).dtype == np.float64


def test_blas(context, rng):
    a, v, c = rng.normal(size=(3, 2)), rng.normal(size=3), rng.normal(size=(2, 2))
    A, V, C = (pygpu.array(each, context=context) for each in (a, v, c))
    np.testing.assert_allclose(blas.dot(V, V), v @ v)
    np.testing.assert_allclose(blas.gemv(2, A, V, 3, C[0], trans_a=True), 2 * v @ a + 3 * c[0])
    np.testing.assert_allclose(blas.ger(2, V, C[0], A), 2 * np.outer(v, c[0]) + a)
    assert blas.gemm(2, A, A, 3, C, trans_a=True, overwrite_c=True) is C
    np.testing.assert_allclose(C, 2 * a.T @ a + 3 * c)


@pytest.mark.opencl
def test_kernels(context):
    x, y = (
        pygpu.array([1, 2, 3], "float32", context=context),
        pygpu.zeros((2, 3), "float32", context=context),
    )
    args = [
        as_argument(y, "y", write=True),
        as_argument(x, "x", read=True),
        arg("a", "float32", read=True, scalar=True),
    ]
    GpuElemwise(context, "y = (ga_float)a * x", args)(y, x, 2)
    source = """#include "cluda.h"
    KERNEL void count(GLOBAL_MEM ga_float *y, const ga_size n) {
      for (ga_size i = GID_0 * LDIM_0 + LID_0; i < n; i += GDIM_0 * LDIM_0) y[i] += i;
    }"""
    gpuarray.GpuKernel(source, "count", [gpuarray.GpuArray, gpuarray.SIZE], context)(y, 6, n=6)
    assert np.asarray(y).tolist() == [[2, 5, 8], [5, 8, 11]]
    dots = ReductionKernel(
        context, "float32", "0", "a + b", [False, True], "a[i] * b[i]", "float *a, float *b"
    )
    assert np.asarray(dots(y, x)).tolist() == [36, 54]


@pytest.mark.parametrize(
    "line",
    pygpu_cases.ARRAYS.strip().splitlines()
    + [pytest.param(x, marks=pytest.mark.opencl) for x in pygpu_cases.KERNELS.strip().splitlines()],
)
def test_it_gives_what_libgpuarray_gave(context, line):
    expected = json.loads(pygpu_cases.RECORD.read_text())[line]
    if isinstance(expected, str):
        with pytest.raises((IndexError, TypeError, ValueError)):
            pygpu_cases.evaluated(pygpu, context, line)
    else:
        assert pygpu_cases.evaluated(pygpu, context, line) == expected
