"""The builders of import_rules.py for variables, their updates, and gradients."""

import functools
from typing import Any

from anygpu.tf1._gradients.backpropagation import gradients
from anygpu.tf1._graph.building import Function, convert_to_tensor
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph_defs import import_layers
from anygpu.tf1._models import variables
from anygpu.tf1._ops import (
    arranging,
    assignments,
    creation,
    elementwise,
    indexing,
    nn,
    reductions,
    resizing,
    windows,
)
from anygpu.tf1._ops.indexed_slices import IndexedSlices
from anygpu.tf1._training import update_rules


def _update(kind: str, is_sparse: bool) -> Function:
    def build(*given: Any, use_nesterov: bool = False, update_slots: bool = True) -> Tensor:
        inputs, at = list(given), update_rules.gradient_index(kind)
        if is_sparse:
            inputs[at : at + 2] = [IndexedSlices(*inputs[at : at + 2])]
        options = ({"use_nesterov": True} if use_nesterov else {}) | (
            {} if update_slots else {"update_slots": False}
        )
        return update_rules.add_update(kind, inputs, **options).outputs[0]  # type: ignore[arg-type]

    return build


def _pulled_back(function: Function, inputs: list[Any], gradient: Tensor) -> list[Tensor]:
    """Differentiates the function again, in place of TensorFlow's kernel for its gradient."""
    copies = [arranging.identity(each) for each in inputs]
    found = gradients(
        function(*copies), copies, gradient, stop_gradients=copies, unconnected_gradients="zero"
    )
    return [convert_to_tensor(each) for each in found]


def _taking_settings_of(forward: Function, build: Function) -> Function:
    """The importer reads the attributes' names from __wrapped__."""
    return functools.update_wrapper(build, forward, assigned=(), updated=())


def of_shape(forward: Function, at: int = 0) -> Function:
    """For a gradient whose input `at` is a shape, because `forward` is linear in that input."""

    def build(*given: Tensor, **settings: Any) -> Tensor:
        *inputs, gradient = given
        zeros = creation.zeros(inputs[at], gradient.dtype)
        return _pulled_back(
            lambda x: forward(*inputs[:at], x, *inputs[at + 1 :], **settings), [zeros], gradient
        )[0]

    return _taking_settings_of(forward, build)


def _of_input(forward: Function, at: int, gradient_at: int) -> Function:
    def build(*inputs: Tensor, **settings: Any) -> Tensor:
        return _pulled_back(lambda x: forward(x, **settings), [inputs[at]], inputs[gradient_at])[0]

    return _taking_settings_of(forward, build)


def _of_resize(forward: Function) -> Function:
    """The second input is the images, or for the nearest neighbour their size."""

    def build(gradient: Tensor, original: Tensor, **settings: Any) -> Tensor:
        sizes = creation.shape(gradient)
        if original.dtype.is_integer:
            original = creation.zeros(
                arranging.concat([sizes[:1], original, sizes[3:]], 0), gradient.dtype
            )
        return _pulled_back(lambda x: forward(x, sizes[1:3], **settings), [original], gradient)[0]

    return _taking_settings_of(forward, build)


def _of_batch_norm(
    gradient: Tensor,
    x: Tensor,
    scale: Tensor,
    mean: Tensor,
    variance: Tensor,
    *_: Tensor,
    **settings: Any,
) -> Any:
    def forward(*inputs: Tensor) -> Any:
        return import_layers.BUILDERS["FusedBatchNorm"](*inputs, mean, variance, **settings)[0]

    return _pulled_back(forward, [x, scale, creation.zeros_like(scale)], gradient)


def _of_mirror_pad(gradient: Tensor, paddings: Tensor, mode: str) -> Tensor:
    sizes = creation.shape(gradient, out_type=paddings.dtype) - reductions.reduce_sum(paddings, 1)
    zeros = creation.zeros(sizes, gradient.dtype)
    return _pulled_back(lambda x: arranging.pad(x, paddings, mode), [zeros], gradient)[0]


def _of_bias(gradient: Tensor, data_format: str = "NHWC") -> Tensor:
    axes = creation.range(creation.rank(gradient))
    others = arranging.concat([[0], axes[2:]], 0) if data_format == "NCHW" else axes[:-1]
    return reductions.reduce_sum(gradient, others)


def _where(condition: Tensor, gradient: Tensor, other: Any = 0) -> Tensor:
    return indexing.where_v2(condition, gradient, other)


_ASSIGNMENTS: dict[str, Function] = {
    "ScatterUpdate": assignments.scatter_update,
    "ScatterAdd": assignments.scatter_add,
    "ScatterSub": assignments.scatter_sub,
    "ScatterNdUpdate": assignments.scatter_nd_update,
    "ScatterNdAdd": assignments.scatter_nd_add,
    "ScatterNdSub": assignments.scatter_nd_sub,
    **{kind: _update(kind, False) for kind in update_rules.RULES},
    **{f"Sparse{kind}": _update(kind, True) for kind in update_rules.RULES},
}
_MAX_POOL_GRADIENT = _of_input(windows.max_pool, 0, 2)
BUILDERS: dict[str, Function] = {
    **_ASSIGNMENTS,
    **{f"Resource{kind}": builder for kind, builder in _ASSIGNMENTS.items()},
    **dict.fromkeys(
        ["Variable", "VariableV2", "VarHandleOp"], variables.Variable.without_initializer
    ),
    **dict.fromkeys(["Assign", "AssignVariableOp"], assignments.assign),
    **dict.fromkeys(["AssignAdd", "AssignAddVariableOp"], assignments.assign_add),
    **dict.fromkeys(["AssignSub", "AssignSubVariableOp"], assignments.assign_sub),
    **dict.fromkeys(
        ["IsVariableInitialized", "VarIsInitializedOp"], variables.is_variable_initialized
    ),
    "ReadVariableOp": arranging.identity,
    "VariableShape": creation.shape,
    "ResourceGather": indexing.gather,
    "CountUpTo": assignments.count_up_to,
    "ReluGrad": lambda g, x: _where(x > 0, g),
    "Relu6Grad": lambda g, x: _where((x > 0) & (x < 6), g),
    "LeakyReluGrad": lambda g, x, alpha=0.2: _where(x > 0, g, alpha * g),
    "EluGrad": lambda g, y: _where(y > 0, g, g * (y + 1)),
    "SeluGrad": lambda g, y: _where(
        y < 0, g * (y + nn._SELU_SCALE * nn._SELU_ALPHA), g * nn._SELU_SCALE
    ),
    "SoftplusGrad": lambda g, x: g * elementwise.sigmoid(x),
    "SoftsignGrad": lambda g, x: g / (1 + abs(x)) ** 2,
    "TanhGrad": lambda y, g: g * (1 - y * y),
    "SigmoidGrad": lambda y, g: g * y * (1 - y),
    "SqrtGrad": lambda y, g: elementwise.xdivy(g, 2 * y),
    "RsqrtGrad": lambda y, g: _where(elementwise.not_equal(g, 0), -0.5 * g * y * y * y),
    "ReciprocalGrad": lambda y, g: _where(elementwise.not_equal(g, 0), -g * y * y),
    "MirrorPadGrad": _of_mirror_pad,
    "BiasAddGrad": _of_bias,
    **dict.fromkeys(
        ["Conv2DBackpropFilter", "Conv3DBackpropFilterV2"], of_shape(import_layers.CONVOLUTION, 1)
    ),
    "DepthwiseConv2dNativeBackpropInput": of_shape(import_layers.DEPTHWISE),
    "DepthwiseConv2dNativeBackpropFilter": of_shape(import_layers.DEPTHWISE, 1),
    **dict.fromkeys(["MaxPoolGrad", "MaxPool3DGrad"], _MAX_POOL_GRADIENT),
    **dict.fromkeys(["AvgPoolGrad", "AvgPool3DGrad"], of_shape(windows.avg_pool)),
    "LRNGrad": _of_input(nn.lrn, 1, 0),
    "ResizeBilinearGrad": _of_resize(resizing.resize_bilinear),
    "ResizeNearestNeighborGrad": _of_resize(resizing.resize_nearest_neighbor),
    **dict.fromkeys(
        ["FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3"],
        _taking_settings_of(import_layers.BUILDERS["FusedBatchNorm"], _of_batch_norm),
    ),
}
