"""The builders of import_rules.py for products, convolutions, normalisation and losses."""

from typing import Any

import numpy as np

from anygpu.tf1._graph.building import Function
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops import boxes, creation, cross_entropy, matrices, nn, resizing, windows


def _sliding(function: Function) -> Function:
    """`function` takes the inputs, and the strides, padding, format and dilations by name."""

    def build(
        *inputs: Any,
        strides: Any,
        padding: str,
        data_format: Any = None,
        dilations: Any = None,
        explicit_paddings: Any = (),
    ) -> Any:
        widths = (
            np.reshape(explicit_paddings, (-1, 2)).tolist() if padding == "EXPLICIT" else padding
        )
        return function(
            *inputs, strides=strides, padding=widths, data_format=data_format, dilations=dilations
        )

    return build


def _transposed(sizes: Tensor, filters: Tensor, x: Tensor, **sliding: Any) -> Tensor:
    return windows.conv2d_transpose(x, filters, sizes, **sliding)


def _fused_batch_norm(
    x: Tensor,
    scale: Tensor,
    offset: Tensor,
    mean: Any,
    variance: Any,
    epsilon: float = 0.0001,
    data_format: str = "NHWC",
    is_training: bool = True,
    exponential_avg_factor: float = 1.0,
) -> list[Tensor]:
    """The further outputs are for the gradient, which here computes them again."""
    given = (None, None) if is_training else (mean, variance)
    result, *moments = nn.fused_batch_norm(
        x, scale, offset, given[0], given[1], epsilon, data_format, is_training
    )
    if is_training and exponential_avg_factor != 1:
        moments = [
            old + (new - old) * exponential_avg_factor
            for old, new in zip((mean, variance), moments, strict=True)
        ]
    return [result, *moments, *moments, moments[0]]


def _cross_entropy(logits: Tensor, labels: Tensor) -> list[Any]:
    """The second output is the gradient."""
    if labels.dtype.is_integer:
        losses = cross_entropy.sparse_softmax_cross_entropy_with_logits(
            labels=labels, logits=logits
        )
        labels = creation.one_hot(labels, creation.shape(logits)[-1], dtype=logits.dtype)
    else:
        losses = cross_entropy.softmax_cross_entropy_with_logits_v2(labels, logits)
    return [losses, nn.softmax(logits) - labels]


CONVOLUTION, DEPTHWISE = _sliding(windows.convolution), _sliding(windows.depthwise_conv2d)
BUILDERS: dict[str, Function] = {
    **dict.fromkeys(
        ["BatchMatMul", "BatchMatMulV2"],
        lambda a, b, adj_x=False, adj_y=False: matrices.matmul(a, b, adj_x, adj_y),
    ),
    **dict.fromkeys(["Conv2D", "Conv3D"], CONVOLUTION),
    **dict.fromkeys(["Conv2DBackpropInput", "Conv3DBackpropInputV2"], _sliding(_transposed)),
    **dict.fromkeys(["MaxPool", "MaxPoolV2", "MaxPool3D"], windows.max_pool),
    **dict.fromkeys(["AvgPool", "AvgPool3D"], windows.avg_pool),
    **dict.fromkeys(["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"], _fused_batch_norm),
    **dict.fromkeys(
        ["SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits"], _cross_entropy
    ),
    **dict.fromkeys(["InTopK", "InTopKV2"], nn.in_top_k),
    **dict.fromkeys(
        ["NonMaxSuppressionV2", "NonMaxSuppressionV3", "NonMaxSuppression"],
        boxes.non_max_suppression,
    ),
    **dict.fromkeys(["MatMul", "SparseMatMul"], matrices.matmul),
    "Einsum": lambda *x, equation: matrices.einsum(equation, *x),
    "DepthwiseConv2dNative": DEPTHWISE,
    "MaxPoolWithArgmax": windows.max_pool_with_argmax,
    "BiasAddV1": nn.bias_add,
    "BatchNormWithGlobalNormalization": nn.batch_norm_with_global_normalization,
    "LRN": nn.lrn,
    "ResizeBilinear": resizing.resize_bilinear,
    "ResizeNearestNeighbor": resizing.resize_nearest_neighbor,
    "CropAndResize": boxes.crop_and_resize,
}
