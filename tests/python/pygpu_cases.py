"""Uses of pygpu, and what libgpuarray 0.7.6 gives for them.

To record again, run this file with the Python that has the real library, on an OpenCL device.
"""

import copy
import json
from pathlib import Path

import numpy as np

RECORD = Path(__file__).with_suffix(".json")

ARRAYS = """
n / 2, n // 2, n % 2, -9 // n, n // small, 9 % n, wide / 1, wide // 3, wide + 1
x % 2, x // 0.5, x * 0.1, x + n, 1 - x, abs(x), -n
n + 0.5, small + 300, small + 100, small * 2, u - 4, u + -4, u + small, x + 2**40
x > 0.1, n > 2.5, wide > 2**53, x != 2, u < -1
n.__iadd__(0.5)
n.__itruediv__(2)
n.__ifloordiv__(2), x.__imod__(2)
m.reshape((3, 2), "F"), m.reshape(6, order="F"), m.T.reshape((-1,)), m.T.reshape(6, "A")
m.strides, m.T.strides, m[1:, ::-1].strides, m[1:, 1:].offset, m.copy("F").strides
m.T.copy("A").strides, m.T.astype("int32").strides, pygpu.asfortranarray(m).strides
m.transpose(1, 0), m.transpose(), m[None, 1], m[..., -1], m[1, 2]
m[2]
changed(copy.copy(x), x), changed(copy.deepcopy(x), x), changed(pygpu.array(x), x)
changed(x.astype("float32", copy=False), x)
changed(x.astype("float32", "C", False), x)
changed(pygpu.asarray(m.T), m)
changed(pygpu.ascontiguousarray(m.T), m), changed(m.T.reshape(6), m)
changed(m[1].reshape((3, 1)), m)
changed(m[:, 1], m)
pygpu.zeros((2, 3), "int8", "F", context).strides, pygpu.array(2, ndmin=2, context=context)
pygpu.zeros(2, order="X", context=context)
x.take1(pygpu.array([2, -1, 0], context=context))
x.take1(pygpu.array([3], context=context))
pygpu.concatenate([n, x]), pygpu.concatenate([m, m], -1)
written(m.copy("F"), np.arange(6, dtype="float32"))
"""
KERNELS = """
m.sum(1), small.sum(), small.sum(dtype="int8"), m.prod(0, "float64"), m.all(1), m.any()
m.sum(0, out=x), x
m.sum(0, out=n)
counted(m.copy("F"))
counted(m.T)
counted(m[1])
counted(m, 1.5)
elementwise("z = a / b + c", n, n[::-1], np.float32(0.5))
elementwise("z = a + b + c", m, x, 1)
elementwise("z = a + b + c", m, x, 1, padshape=False)
elementwise("z = a + b + c", m, m[:1], 1, broadcast=False)
reduced("a[i] / b", "int *a, float b", n, 2), reduced("a[i] / b", "int *a, ga_long b", n, 2)
reduced("a[i] / b", "int *a, int b", n, 2.5)
"""


def evaluated(pygpu, context, line):
    def changed(made, original):
        made[...] = 9
        return original.copy()

    def written(array, values):
        array.write(values)
        return array

    def counted(array, first=0):
        source = """#include "cluda.h"
        KERNEL void count(GLOBAL_MEM float *x, ga_size offset, ga_size n, int first) {
          if (LID_0 < n) x[offset / 4 + LID_0] = first + LID_0;
        }"""
        types = [pygpu.gpuarray.GpuArray, "uint64", "uint64", "int32"]
        kernel = pygpu.gpuarray.GpuKernel(source, "count", types, context, False, True)
        kernel(array, array.offset, array.size, first, gs=1, ls=8)
        return array, names["m"]

    def elementwise(text, *inputs, **options):
        z, describe = (
            pygpu.zeros(inputs[0].shape, "float32", context=context),
            pygpu.elemwise.as_argument,
        )
        args = [describe(each, "abc"[place], read=True) for place, each in enumerate(inputs)]
        pygpu.elemwise.GpuElemwise(context, text, [describe(z, "z", write=True), *args])(
            z, *inputs, **options
        )
        return z

    def reduced(text, declared, *inputs):
        kind = pygpu.reduction.ReductionKernel
        return kind(context, "float32", "0", "a + b", [True], text, declared)(*inputs)

    arrays = {
        "x": np.float32([0.1, -3.5, 2]),
        "m": np.float32([[1, 2, 3], [4, 0, 6]]),
        "n": np.int32([7, -7, 4]),
        "wide": np.int64([2**53 + 1, -(2**24) - 1]),
        "small": np.int8([100, 100, -3]),
        "u": np.uint8([200, 3, 255]),
    }
    names = {k: pygpu.array(v, context=context, cls=pygpu.ndgpuarray) for k, v in arrays.items()}
    results = eval(f"[{line}]", names | locals() | {"np": np, "copy": copy})
    parts = [x for each in results for x in (each if isinstance(each, tuple) else [each])]
    return [[np.asarray(x).dtype.name, np.asarray(x).tolist()] for x in parts]


def outcome(pygpu, context, line):
    try:
        return evaluated(pygpu, context, line)
    except (IndexError, TypeError, ValueError) as error:
        return type(error).__name__


if __name__ == "__main__":
    import pygpu

    context = pygpu.init("opencl0:0")
    lines = filter(None, (ARRAYS + KERNELS).splitlines())
    entries = (json.dumps({x: outcome(pygpu, context, x)}, separators=",:")[1:-1] for x in lines)
    RECORD.write_text("{\n" + ",\n".join(entries) + "\n}\n")
