import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from keras.src.backend.common.backend_utils import vectorize_impl

import anygpu as ag
from anygpu import _formulas
from anygpu.keras.backend import control_flow
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.indices import checked, is_in_embedding
from anygpu.keras.backend.tensor import Axes, Function, Like, integers, op

# A model adjusts the rank of its inputs with these, and its inputs may be strings.
_FOR_TEXT: dict[Function, Function] = {ag.expand_dims: np.expand_dims, ag.squeeze: np.squeeze}


def _layout_op(function: Function) -> Function:
    """Wraps a function of an array and integers. Its parameters must have Keras's names."""

    def of_tensor(x: Like, *args: Any, **kwargs: Any) -> Any:
        named = {key: integers(each) for key, each in kwargs.items()}
        if t.is_text(x) and function in _FOR_TEXT:
            return _FOR_TEXT[function](x, *map(integers, args), **named)
        return function(t.array(x), *map(integers, args), **named)

    return op(of_tensor)


broadcast_to, expand_dims = _layout_op(ag.broadcast_to), _layout_op(ag.expand_dims)
moveaxis, swapaxes = _layout_op(ag.moveaxis), _layout_op(ag.swapaxes)
transpose, squeeze = _layout_op(ag.transpose), _layout_op(ag.squeeze)
flip, roll, ravel = _layout_op(ag.flip), _layout_op(ag.roll), _layout_op(ag.ravel)
diag, diagonal = _layout_op(ag.diag), _layout_op(ag.diagonal)
reshape = _layout_op(lambda x, newshape: ag.reshape(x, newshape))
tile = _layout_op(lambda x, repeats: ag.tile(x, repeats))
diagflat = _layout_op(lambda x, k=0: ag.diag(x.ravel(), k))
fliplr, flipud = _layout_op(lambda x: ag.flip(x, 1)), _layout_op(lambda x: ag.flip(x, 0))
tril = _layout_op(lambda x, k=0: ag.tril(_as_matrices(x), k))
triu = _layout_op(lambda x, k=0: ag.triu(_as_matrices(x), k))
diff = _layout_op(ag.diff)


def _as_matrices(x: ag.Array) -> ag.Array:
    return ag.broadcast_to(x, x.shape * 2) if x.ndim == 1 else x


def ndim(x: Like) -> int:
    return t.array(x).ndim


def size(x: Like) -> int:
    return t.array(x).size


@op
def concatenate(xs: Sequence[Like], axis: int | None = 0) -> ag.Array:
    return ag.concat(t.arrays(*xs), axis)


def append(x1: Like, x2: Like, axis: int | None = None) -> Any:
    return concatenate([x1, x2], axis)


@op
def stack(x: Sequence[Like], axis: int = 0) -> ag.Array:
    return ag.stack(t.arrays(*x), axis)


hstack = op(lambda xs: ag.hstack(t.arrays(*xs)))
vstack = op(lambda xs: ag.vstack(t.arrays(*xs)))


@op
def dstack(xs: Sequence[Like]) -> ag.Array:
    parts = [ag.vstack([x]) for x in t.arrays(*xs)]
    return ag.concat([x[..., None] if x.ndim == 2 else x for x in parts], 2)


@op
def column_stack(xs: Sequence[Like]) -> ag.Array:
    return ag.concat([x.reshape(x.size, 1) if x.ndim < 2 else x for x in t.arrays(*xs)], 1)


@op
def split(x: Like, indices_or_sections: Any, axis: int = 0) -> list[ag.Array]:
    return ag.split(t.array(x), integers(indices_or_sections), axis)


def array_split(x: Like, indices_or_sections: Any, axis: int = 0) -> Any:
    if not isinstance(indices_or_sections, int):
        return split(x, indices_or_sections, axis)
    each, longer = divmod(t.array(x).shape[axis], indices_or_sections)
    sizes = [each + (i < longer) for i in range(indices_or_sections - 1)]
    return split(x, list(itertools.accumulate(sizes)), axis)


def hsplit(x: Like, indices_or_sections: Any) -> Any:
    return split(x, indices_or_sections, int(ndim(x) > 1))


def vsplit(x: Like, indices_or_sections: Any) -> Any:
    return split(x, indices_or_sections, 0)


def dsplit(x: Like, indices_or_sections: Any) -> Any:
    return split(x, indices_or_sections, 2)


@op
def rot90(array: Like, k: int = 1, axes: Sequence[int] = (0, 1)) -> ag.Array:
    x = t.array(array)
    if x.ndim < 2:
        raise ValueError(f"Input array must have at least 2 dimensions, not {x.ndim}")
    if len(axes) != 2 or axes[0] == axes[1]:
        raise ValueError(f"Invalid axes: {axes}. They must be two different ones")
    return _formulas.rot90(x, k, *axes)


@op
def repeat(x: Like, repeats: Like, axis: int | None = None) -> ag.Array:
    own = t.array(x)
    return ag.repeat(own, repeats if t.is_number(repeats) else t.array(repeats), axis)


@op
def pad(x: Like, pad_width: Any, mode: str = "constant", constant_values: Like = None) -> ag.Array:
    if constant_values is not None and mode != "constant":
        raise ValueError(
            "Argument `constant_values` can only be provided when `mode == 'constant'`, "
            f"not {mode!r}"
        )
    own = t.array(x)
    widths = np.array(ag.tree.map(integers, pad_width))
    return ag.pad(
        own, widths, mode, t.array(0 if constant_values is None else constant_values, own.dtype)
    )


@op
def take(x: Like, indices: Like, axis: int | None = None) -> ag.Array:
    own = t.array(x)
    size = own.size if axis is None else own.shape[axis]
    operation = "embedding" if is_in_embedding() else "take"
    return ag.take(own, checked(indices, size, operation, negative=True), axis)


@op
def take_along_axis(x: Like, indices: Like, axis: int | None = None) -> ag.Array:
    own = t.array(x)
    size = own.size if axis is None else own.shape[axis]
    valid = checked(indices, size, "take_along_axis", negative=True)
    return ag.take(own, valid.ravel()) if axis is None else ag.take_along_axis(own, valid, axis)


def view(x: Like, dtype: Any = None) -> t.Tensor:
    """Reinterprets the bytes, on the host."""
    own = t.tensor(x)
    name = own.dtype.name if dtype is None else t.standardize_dtype(dtype)
    return own if name == own.dtype.name else t.tensor(own.numpy().view(name), name)


def vectorize(pyfunc: Function, *, excluded: Any = None, signature: str | None = None) -> Any:
    def over_first_axis(function: Function, in_axes: Any = 0, out_axes: Axes = 0) -> Function:
        def mapped(*args: Any) -> Any:
            axes = in_axes if isinstance(in_axes, tuple | list) else [in_axes] * len(args)
            moving = {i: each for i, each in enumerate(args) if axes[i] is not None}
            return control_flow.map(
                lambda row: function(*[row.get(i, each) for i, each in enumerate(args)]), moving
            )

        return mapped

    return vectorize_impl(pyfunc, over_first_axis, excluded=excluded, signature=signature)
