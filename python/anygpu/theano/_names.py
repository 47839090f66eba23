"""The names that PyTensor has dropped or changed since Theano. All others come from PyTensor."""

import contextlib
import functools
import importlib
import inspect
import operator
import warnings
from collections.abc import Callable
from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor import gradient, printing, raise_op, sparse
from pytensor.graph import basic, op
from pytensor.graph import type as types
from pytensor.graph.replace import clone_replace
from pytensor.graph.rewriting import utils as merging
from pytensor.scan import views
from pytensor.tensor import elemwise

from anygpu._front_ends import Names, chosen_from, defined_in
from anygpu.theano import (
    _abstract_conv,
    _batch_norm,
    _config,
    _gradient,
    _graph,
    _linalg,
    _native,
    _nnet,
    _pool,
    _random,
    _tensor,
)


def _quiet(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a function to hide PyTensor's deprecation warnings, and to convert its mode to ours."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        given = signature.bind(*arguments, **options)
        if "mode" in given.arguments:
            given.arguments["mode"] = _config.mode_for(given.arguments["mode"])
        with warnings.catch_warnings():
            for category in (DeprecationWarning, FutureWarning):
                warnings.simplefilter("ignore", category)
            return function(*given.args, **given.kwargs)

    vars(call)["__signature__"] = signature  # getargspec does not look through a wrapper
    return call


@functools.wraps(pytensor.function)
def _function(*arguments: Any, **options: Any) -> Any:
    """Compiling copies the graphs within loops, whose inputs have no test values."""
    with pytensor.config.change_flags(compute_test_value="off"):
        return pytensor.function(*arguments, **options)


def _clone(output: Any, replace: Any = None, strict: bool = True, share_inputs: bool = True) -> Any:
    return clone_replace(output, replace, rebuild_strict=strict, copy_inputs_over=share_inputs)


@functools.wraps(pytensor.scan)
def _scan(*arguments: Any, **options: Any) -> Any:
    """As in Theano, the time axis of the outputs never broadcasts, even if there is one step."""

    def stacked(x: Any) -> Any:
        if isinstance(x, list | tuple):
            return type(x)(map(stacked, x))
        return _tensor.unbroadcast(x, 0) if getattr(x, "broadcastable", ())[:1] == (True,) else x

    return stacked(pytensor.scan(*arguments, **options))


def _param(
    variable: Any,
    default: Any = None,
    name: str | None = None,
    mutable: bool = False,
    strict: bool = False,
    allow_downcast: bool | None = None,
    implicit: bool | None = None,
    borrow: bool | None = None,
) -> Any:
    """The older name of In."""
    options = {"allow_downcast": allow_downcast, "implicit": implicit, "borrow": borrow}
    return pytensor.In(variable, name, default, mutable=mutable, strict=strict, **options)


_GRAPH = (
    chosen_from(basic, "Apply Variable Constant")
    | chosen_from(op, "Op")
    | chosen_from(types, "Type")
)
_NNET = defined_in(_nnet) | chosen_from(pt, "sigmoid softplus")
_MOVES = {"gpu_from_host": _native.gpu_from_host, "host_from_gpu": pt.as_tensor_variable}
_MOVES["gpu_contiguous"] = pt.as_tensor_variable
# Libraries ask these, and then take their portable route.
_NO_CUDNN = dict.fromkeys(("dnn_available", "dnn_present"), lambda *_: False)
_SPARSE = chosen_from(sparse, "SparseType=SparseTensorType structured_dot")
_LINALG = "solve svd matrix_power"
_POOL = chosen_from(_pool, "pool_2d pool_3d max_pool_2d")
_GRAD = {"grad": _quiet(_gradient.grad)}

TABLE: dict[str, Names] = {
    "": _GRAPH
    | {name: _quiet(getattr(views, name)) for name in ("map", "reduce", "foldl", "foldr")}
    | chosen_from(printing, "pp pprint")
    | _GRAD
    | {
        "config": _config.Config(),
        "Mode": _config.new_mode,
        "Param": _param,
        "clone": _clone,
        "function": _quiet(_function),
        "shared": _quiet(pytensor.shared),
        "scan": _quiet(_scan),
        "dot": pt.dot,
        "OrderedUpdates": dict,
    },
    "gof": _GRAPH,
    "gof.graph": _GRAPH | defined_in(_graph, but="install") | chosen_from(merging, "is_same_graph"),
    "gpuarray": {"pygpu": None, "pygpu_activated": False},
    "gpuarray.dnn": _NO_CUDNN,
    "gpuarray.basic_ops": _MOVES,
    "ifelse": chosen_from(importlib.import_module("pytensor.ifelse"), "ifelse IfElse"),
    "sandbox.cuda": {"cuda_available": False, "cuda_enabled": False},
    "sandbox.cuda.dnn": _NO_CUDNN,
    "sandbox.cuda.basic_ops": _MOVES,
    "sandbox.gpuarray.basic_ops": _MOVES,
    "sandbox.rng_mrg": chosen_from(_random, "MRG_RandomStreams"),
    "scan_module": chosen_from(importlib.import_module("pytensor.scan.utils"), "until"),
    "scan_module.scan_utils": chosen_from(basic, "equal_computations"),
    "sparse": _SPARSE,
    "sparse.basic": _SPARSE,
    "tensor": chosen_from(elemwise, "Elemwise DimShuffle CAReduce")
    | chosen_from(gradient, "Rop Lop verify_grad")
    | chosen_from(pt, "abs_=abs inv=reciprocal sgn=sign addbroadcast=specify_broadcastable")
    | defined_in(_tensor, but="install")
    | _tensor.EXTREMES
    | _GRAD,
    "tensor.nlinalg": chosen_from(pt.linalg, _LINALG)
    | chosen_from(pt, "diag trace")
    | defined_in(_linalg),
    "tensor.nnet": _NNET | chosen_from(_abstract_conv, "conv2d_grad_wrt_inputs separable_conv2d"),
    "tensor.nnet.abstract_conv": _abstract_conv.NAMES,
    "tensor.nnet.bn": _NNET | defined_in(_batch_norm),
    "tensor.nnet.conv": _NNET,
    "tensor.nnet.conv3d2d": chosen_from(_abstract_conv, "conv3d=conv3d_with_time_first"),
    "tensor.nnet.nnet": _NNET,
    "tensor.opt": chosen_from(raise_op, "Assert assert_op assert_=assert_op"),
    "tensor.shared_randomstreams": chosen_from(_random, "RandomStreams"),
    "tensor.signal.downsample": _POOL,
    "tensor.signal.pool": _POOL,
    "tensor.slinalg": chosen_from(pt.linalg, "solve expm kron") | chosen_from(_linalg, "cholesky"),
}


def look_up(path: str) -> Any:
    with contextlib.suppress(AttributeError):
        return operator.attrgetter(path)(pytensor)
    raise AttributeError(
        f"anygpu has no theano.{path}; the table in its docs/theano.md lists what there is"
    )
