"""The rules of export_rules.py for products, convolutions, normalisation and losses."""

import string
import types
from typing import Any

import numpy as np

from anygpu.tf1._graph.building import Function, convert_to_tensor
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._graph_defs.raw_nodes import known, like, node, rank_of
from anygpu.tf1._ops import arranging, creation, indexing, matrices, nn, reductions, slicing
from anygpu.tf1._ops import elementwise as arithmetic


def _matmul(op: Operation, a: Tensor, b: Tensor) -> Any:
    first, second = op.attributes["transpose_a"], op.attributes["transpose_b"]
    if a.shape.rank == b.shape.rank == 2:
        return like(op, "MatMul", a, b, transpose_a=first, transpose_b=second)
    return like(op, "BatchMatMulV2", a, b, adj_x=first, adj_y=second)


def _as_matrices(x: Tensor, axes: str, *groups: str) -> tuple[Tensor, list[Tensor]]:
    """Sums the axes that no group names, and merges each group. Also returns the groups' sizes."""
    named = "".join(groups)
    if unnamed := [i for i, each in enumerate(axes) if each not in named]:
        x, axes = reductions.reduce_sum(x, unnamed), "".join(each for each in axes if each in named)
    x = arranging.transpose(x, [axes.index(each) for each in named])
    ends, shape = np.cumsum([0, *map(len, groups)]).tolist(), creation.shape(x)
    sizes = [shape[ends[i] : ends[i + 1]] for i in range(len(groups))]
    return arranging.reshape(x, [*map(reductions.reduce_prod, sizes)]), sizes


def _contracted(a: Tensor, first: str, b: Tensor, second: str, kept: str) -> tuple[Tensor, str]:
    batch, inner = (
        "".join(x for x in first if x in second and (x in kept) == is_kept)
        for is_kept in (True, False)
    )
    rows, columns = (
        "".join(x for x in own if x in kept and x not in batch) for own in (first, second)
    )
    (a, left), (b, right) = (
        _as_matrices(a, first, batch, rows, inner),
        _as_matrices(b, second, batch, inner, columns),
    )
    product = matrices.matmul(a, b) if batch else matrices.matmul(a[0], b[0])
    return arranging.reshape(
        product, arranging.concat([*left[:2], right[2]], 0)
    ), batch + rows + columns


def _einsum(op: Operation, *arguments: Any) -> Any:
    *operands, equation = arguments
    given, arrow, wanted = equation.replace(" ", "").partition("->")
    axes = given.split(",")
    if "." in given or any(len(set(each)) < len(each) for each in axes):
        raise NotImplementedError
    wanted = (
        wanted if arrow else "".join(sorted(x for x in given if x != "," and given.count(x) == 1))
    )
    result, own = operands[0], axes[0]
    for i in range(1, len(operands)):
        result, own = _contracted(
            result, own, operands[i], axes[i], wanted + "".join(axes[i + 1 :])
        )
    flat, (sizes,) = _as_matrices(result, own, wanted)
    return arranging.reshape(flat, sizes)


def _tensordot(op: Operation, a: Tensor, b: Tensor, axes: Any) -> Any:
    pairs = (
        (range(-axes, 0), range(axes))
        if isinstance(axes, int)
        else [np.ravel(known(x)) for x in (axes[0], axes[1])]
    )
    first, second = string.ascii_lowercase[: rank_of(a)], list(string.ascii_uppercase[: rank_of(b)])
    for i, j in zip(*pairs, strict=True):
        second[j] = first[i]
    kept = "".join(x for x in (*first, *second) if (x in first) != (x in second))
    return _contracted(a, first, b, "".join(second), kept)[0]


class _Window:
    """An operation's window, as TensorFlow's attributes. One spatial axis becomes two."""

    def __init__(self, op: Operation, rank: int) -> None:
        self._layout, self._model = op.attributes["layout"], types.SimpleNamespace(ndim=rank)
        strides, padding, dilations = op.attributes["sliding"]
        self._strides, self._padding, self.rates = self._layout.sliding(
            known(strides) if strides is not None else None, padding, dilations, self._model
        )
        self._is_line, self._is_first = rank == 3, self._layout.axis == 1
        self.suffix = "3D" if rank == 5 else "2D"

    def _for_all_axes(self, numbers: list[Any], other: Any = 1, height: Any = None) -> list[Any]:
        space = [height or other] * self._is_line + list(numbers)
        return [other, other, *space] if self._is_first else [other, *space, other]

    def settings(self, window: Any = None, has_rates: bool = False) -> dict[str, Any]:
        space = "DHW" if self.suffix == "3D" else "HW"
        found = {
            "strides": self._for_all_axes(self._strides, height=self._strides[0]),
            "data_format": f"NC{space}" if self._is_first else f"N{space}C",
        }
        if window is not None:
            found["ksize"] = self._for_all_axes(
                self._layout.space("ksize", known(window), self._model)
            )
        if has_rates:
            found["dilations"] = self._for_all_axes(self.rates)
        if isinstance(self._padding, str):
            return found | {"padding": self._padding.upper()}
        widths = np.ravel(self._for_all_axes(self._padding, (0, 0))).tolist()
        return found | {"padding": "EXPLICIT", "explicit_paddings": widths}

    def images(self, x: Tensor) -> Tensor:
        return arranging.expand_dims(x, 1 + self._is_first) if self._is_line else x

    def sizes(self, sizes: Any) -> Any:
        at = 1 + self._is_first
        return arranging.concat([sizes[:at], [1], sizes[at:]], 0) if self._is_line else sizes

    def filters(self, x: Tensor, is_dilated: bool) -> Tensor:
        """Most of TensorFlow's kernels take no dilation, so zeros go between the taps."""
        for axis, rate in enumerate(self.rates if is_dilated else ()):
            if rate > 1:
                sizes = creation.shape(x)
                widths = [[0, (rate - 1) * (i == axis + 1)] for i in range(rank_of(x) + 1)]
                spread = arranging.pad(arranging.expand_dims(x, axis + 1), widths)
                x = arranging.reshape(
                    spread, [-1 if i == axis else sizes[i] for i in range(rank_of(x))]
                )
                x = x[(*[slice(None)] * axis, slice(1 - rate))]
        return x[None] if self._is_line else x

    def result(self, op: Operation, kind: str, inputs: list[Any], settings: dict[str, Any]) -> Any:
        (result,) = like(op, kind, *inputs, **settings)
        if not self._is_line:
            return result
        result.shape = result.shape[:0].concatenate(None)
        return arranging.squeeze(result, 1 + self._is_first)


def _convolution(op: Operation, x: Tensor, filters: Tensor) -> Any:
    window = _Window(op, rank_of(x if x.shape else filters))
    kind = op.kind if op.kind.startswith("Depthwise") else f"Conv{window.suffix}"
    inputs = [window.images(x), window.filters(filters, kind != "Conv2D")]
    return window.result(op, kind, inputs, window.settings(has_rates=kind == "Conv2D"))


def _transposed_convolution(op: Operation, x: Tensor, filters: Tensor, shape: Any) -> Any:
    window, sizes = _Window(op, rank_of(x if x.shape else filters)), arithmetic.to_int32(shape)
    sizes = arranging.concat([creation.shape(x)[:1], sizes[1:]], 0)  # the batch may be given as -1
    kind = "Conv3DBackpropInputV2" if window.suffix == "3D" else op.kind
    return window.result(
        op,
        kind,
        [window.sizes(sizes), window.filters(filters, True), window.images(x)],
        window.settings(),
    )


def _pooling(op: Operation, x: Tensor, size: Any, strides: Any) -> Any:
    window = _Window(op, rank_of(x))
    if max(window.rates) > 1:
        raise NotImplementedError
    return window.result(
        op, op.kind + "3D" * (window.suffix == "3D"), [window.images(x)], window.settings(size)
    )


def _batch_norm(op: Operation, x: Tensor, *vectors: Tensor) -> Any:
    axis, epsilon, is_unbiased = (op.attributes[key] for key in ("axis", "epsilon", "is_unbiased"))
    rank, is_training = rank_of(x), len(vectors) == 2
    axis %= rank
    if rank == 4 and axis in (1, 3) and is_unbiased and x.dtype.name == "float32":
        channels = x.shape[axis].value or creation.shape(x)[axis]
        inputs = [each if each.shape.rank else creation.fill([channels], each) for each in vectors]
        inputs += [convert_to_tensor([], x.dtype)] * (4 - len(inputs))
        settings = {
            "epsilon": float(epsilon),
            "data_format": "NCHW" if axis == 1 else "NHWC",
            "is_training": is_training,
        }
        return node("FusedBatchNorm", [x, *inputs], [*op.outputs, *op.outputs[1:]], **settings)[:3]
    others = [i for i in range(rank) if i != axis]
    mean, variance = nn.moments(x, others) if is_training else vectors[2:]
    shape = [-1] + [1] * (rank - 1 - axis)
    scale, offset, *moments = (
        arranging.reshape(each, shape) for each in (*vectors[:2], mean, variance)
    )
    result = nn.batch_normalization(x, moments[0], moments[1], offset, scale, epsilon)
    if is_training and is_unbiased:
        count = arithmetic.cast(creation.size(x) // creation.size(mean), variance.dtype)
        variance *= count / arithmetic.maximum(count - 1, 1)
    return result, mean, variance


def _softmax(op: Operation, x: Tensor, axis: Any) -> Any:
    if known(axis) in (-1, (x.shape.rank or 0) - 1):
        return like(op, op.kind, x)
    function = nn.softmax if op.kind == "Softmax" else nn.log_softmax
    return arranging._swap_axes(function(arranging._swap_axes(x, known(axis), -1)), known(axis), -1)


def _rows(x: Tensor) -> Tensor:
    return x if x.shape.rank == 2 else arranging.reshape(x, [-1, creation.shape(x)[-1]])


def _softmax_cross_entropy(op: Operation, logits: Tensor, labels: Tensor) -> Any:
    if (axis := op.attributes.get("axis", -1)) != -1:
        order = list(range(rank_of(logits)))
        order.append(order.pop(axis))
        logits, labels = (arranging.transpose(x, order) for x in (logits, labels))
    rows, is_sparse = _rows(logits), labels.dtype.is_integer
    kind = "Sparse" * is_sparse + "SoftmaxCrossEntropyWithLogits"
    losses, _ = node(
        kind,
        [rows, arranging.reshape(labels, [-1]) if is_sparse else _rows(labels)],
        [*op.outputs, rows],
    )
    if logits.shape.rank == 2:
        return losses
    losses.shape = rows.shape[:1]
    return arranging.reshape(losses, creation.shape(logits)[:-1])


def _logistic_loss(op: Operation, x: Tensor, labels: Tensor) -> Any:
    is_positive = x >= 0
    positive, negative = (
        indexing.where(is_positive, x, creation.zeros_like(x)),
        indexing.where(is_positive, -x, x),
    )
    return positive - x * labels + arithmetic.log1p(arithmetic.exp(negative))


def _leaky_relu(op: Operation, x: Tensor, slope: Tensor) -> Any:
    if slope.constant is None or slope.shape.rank:
        return arithmetic.maximum(x, slope * x)
    return like(op, op.kind, x, alpha=float(slope.constant))


def _resize(op: Operation, x: Tensor, size: Any) -> Any:
    settings = {key: bool(op.attributes[key]) for key in ("align_corners", "half_pixel_centers")}
    if rank_of(x) == 4:
        return like(op, op.kind, x, size, **settings)
    (batch,) = like(op, op.kind, x[None], size, **settings)
    batch.shape = x.shape[:0].concatenate([1]).concatenate(batch.shape)
    return batch[0]


def _window_of_images(op: Operation, x: Tensor, size: Any, corner: Any = None) -> Any:
    """Crops or pads."""
    own, wanted = creation.shape(x)[-3:-1], convert_to_tensor(size)
    if op.kind == "crop_or_pad":
        corner = arithmetic.truncatediv(own - wanted, 2)
    start = (
        -convert_to_tensor(corner)
        if op.kind == "pad_to_bounding_box"
        else convert_to_tensor(corner)
    )
    widths = arithmetic.maximum(arranging.stack([-start, start + wanted - own], 1), 0)
    outer = [[rank_of(x) - 3, 1]]
    padded = arranging.pad(x, arranging.pad(widths, [*outer, [0, 0]]))
    return slicing.slice(
        padded,
        arranging.pad(arithmetic.maximum(start, 0), outer),
        arranging.pad(wanted, outer, constant_values=-1),
    )


def _central_crop(op: Operation, x: Tensor) -> Any:
    sizes = creation.shape(x)[-3:-1]
    wide = arithmetic.to_double(sizes)
    margins = arithmetic.to_int32((wide - wide * op.attributes["fraction"]) / 2)
    return _window_of_images(op, x, sizes - 2 * margins, margins)


RULES: dict[str, Function] = {
    **dict.fromkeys(["Conv1D", "Conv2D", "Conv3D", "DepthwiseConv2dNative"], _convolution),
    **dict.fromkeys(["MaxPool", "AvgPool"], _pooling),
    **dict.fromkeys(["Softmax", "LogSoftmax"], _softmax),
    **dict.fromkeys(
        ["SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropy"], _softmax_cross_entropy
    ),
    **dict.fromkeys(["ResizeBilinear", "ResizeNearestNeighbor"], _resize),
    **dict.fromkeys(
        ["crop_or_pad", "pad_to_bounding_box", "crop_to_bounding_box"], _window_of_images
    ),
    "adjust_brightness": lambda op, x, delta: x + delta,
    "adjust_contrast": lambda op, x, factor: like(op, "AdjustContrastv2", x, factor),
    "adjust_hue": lambda op, x, delta: like(op, "AdjustHue", x, delta),
    "adjust_saturation": lambda op, x, factor: like(op, "AdjustSaturation", x, factor),
    "rgb_to_grayscale": lambda op, x: reductions.reduce_sum(x * [0.2989, 0.587, 0.114], -1, True),
    "central_crop": _central_crop,
    "MatMul": _matmul,
    "einsum": _einsum,
    "Tensordot": _tensordot,
    "Conv2DBackpropInput": _transposed_convolution,
    "FusedBatchNorm": _batch_norm,
    "logistic_loss": _logistic_loss,
    "LeakyRelu": _leaky_relu,
    "Swish": lambda op, x: x * arithmetic.sigmoid(x),
    "LogSigmoid": lambda op, x: -nn.softplus(-x),
}
