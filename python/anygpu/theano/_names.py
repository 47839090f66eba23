"""What Theano had and PyTensor has dropped or changed. Every other name is PyTensor's."""

import contextlib
import functools
import importlib
import operator
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor import gradient, printing
from pytensor.graph import basic, op, replace, traversal
from pytensor.graph import type as types
from pytensor.scan import views
from pytensor.tensor import elemwise

from anygpu._front_ends import Names, chosen_from, defined_in
from anygpu.theano import _flags, _linker, _native, _nnet, _pool, _random


class _Config:
    """Settings that only Theano's compilers and libraries had can be made, to no effect."""

    def __init__(self) -> None:
        sections = "blas cuda dnn gcc gpuarray lib nvcc scan traceback warn"
        vars(self).update({name: SimpleNamespace() for name in sections.split()})

    def __getattr__(self, name: str) -> Any:
        return _flags.device().id if name == "device" else getattr(pytensor.config, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "device":
            raise ValueError("choose the device by THEANO_FLAGS, before Theano is imported")
        setattr(pytensor.config, name, _linker.mode_named(value) if name == "mode" else value)


def _quiet(function: Callable[..., Any]) -> Callable[..., Any]:
    """Without PyTensor's advice to leave Theano's ways, and with a mode of ours."""

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        if "mode" in options:
            options["mode"] = _linker.mode_named(options["mode"])
        with warnings.catch_warnings():
            for category in (DeprecationWarning, FutureWarning):
                warnings.simplefilter("ignore", category)
            return function(*arguments, **options)

    return call


def _mode(linker: object = None, optimizer: str | None = "fast_run") -> Any:
    return _linker.mode_named(
        "FAST_COMPILE" if optimizer in (None, "None", "fast_compile") else "FAST_RUN"
    )


def _stack(*tensors: Any, axis: int = 0) -> Any:
    is_list = isinstance(tensors[0], list | tuple)
    return pt.stack(*tensors[:1], *tensors[1:] or [axis]) if is_list else pt.stack(tensors, axis)


def _unbroadcast(x: Any, *axes: int) -> Any:
    return _native.with_pattern(
        x, [each and axis not in axes for axis, each in enumerate(x.broadcastable)]
    )


def _batched_dot(a: Any, b: Any) -> Any:
    product = pt.matmul(a[:, None] if a.ndim == 2 else a, b[..., None] if b.ndim == 2 else b)
    return product[:, 0 if a.ndim == 2 else slice(None), 0 if b.ndim == 2 else slice(None)]


_GRAPH = (
    chosen_from(basic, "Apply Variable Constant")
    | chosen_from(op, "Op")
    | chosen_from(types, "Type")
)
_NNET = defined_in(_nnet) | chosen_from(pt, "sigmoid softplus ultra_fast_sigmoid=sigmoid")
_MOVES = {"gpu_from_host": _native.gpu_from_host, "host_from_gpu": pt.as_tensor_variable}
_MOVES["gpu_contiguous"] = pt.as_tensor_variable
_LINALG = "matrix_inverse=inv det cholesky solve svd eigh pinv norm matrix_power"

TABLE: dict[str, Names] = {
    "": _GRAPH
    | {name: _quiet(getattr(pytensor, name)) for name in ("function", "scan", "shared", "grad")}
    | {name: _quiet(getattr(views, name)) for name in ("map", "reduce", "foldl", "foldr")}
    | chosen_from(printing, "pp pprint")
    | chosen_from(replace, "clone=clone_replace")
    | {"config": _Config(), "Mode": _mode, "dot": pt.dot, "OrderedUpdates": dict},
    "gof": _GRAPH,
    "gof.graph": _GRAPH | {"inputs": lambda *x: list(traversal.graph_inputs(*x))},
    "gpuarray": {},
    "gpuarray.basic_ops": _MOVES,
    "ifelse": chosen_from(importlib.import_module("pytensor.ifelse"), "ifelse IfElse"),
    "sandbox": {},
    "sandbox.cuda": {"cuda_available": False, "cuda_enabled": False},
    "sandbox.cuda.basic_ops": _MOVES,
    "sandbox.gpuarray": {},
    "sandbox.gpuarray.basic_ops": _MOVES,
    "sandbox.rng_mrg": chosen_from(_random, "MRG_RandomStreams"),
    "scan_module": chosen_from(importlib.import_module("pytensor.scan.utils"), "until"),
    "tensor": chosen_from(elemwise, "Elemwise DimShuffle CAReduce")
    | chosen_from(gradient, "Rop Lop verify_grad")
    | chosen_from(pt, "abs_=abs inv=reciprocal sgn=sign addbroadcast=specify_broadcastable")
    | Names(grad=_quiet(gradient.grad), stack=_stack, batched_dot=_batched_dot)
    | {"unbroadcast": _unbroadcast, "patternbroadcast": _native.with_pattern}
    | {"flatten": lambda x, ndim=None, outdim=1: pt.flatten(x, ndim or outdim)},
    "tensor.nlinalg": chosen_from(pt.linalg, _LINALG) | chosen_from(pt, "diag trace"),
    "tensor.nnet": _NNET,
    "tensor.nnet.bn": _NNET,
    "tensor.nnet.conv": _NNET,
    "tensor.nnet.nnet": _NNET,
    "tensor.shared_randomstreams": chosen_from(_random, "RandomStreams"),
    "tensor.signal": {},
    "tensor.signal.downsample": defined_in(_pool),
    "tensor.signal.pool": defined_in(_pool),
    "tensor.slinalg": chosen_from(pt.linalg, "cholesky solve expm kron"),
}


def look_up(path: str) -> Any:
    with contextlib.suppress(AttributeError):
        return operator.attrgetter(path)(pytensor)
    raise AttributeError(
        f"anygpu has no theano.{path}; the table in its docs/theano.md lists what there is"
    )
