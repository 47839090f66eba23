"""Gathering and scattering by indices and masks."""

from typing import Any

import torch

import anygpu as ag
from anygpu import _checks, _formulas
from anygpu.torch._dispatch import check_is_writable, kernel, rule
from anygpu.torch._dtypes import as_element, cast, same_dtype
from anygpu.torch._ops.axes import along, at_least_1d, axis_of
from anygpu.torch._ops.memory import upload
from anygpu.torch._storage import new_tensor, read, write

Key = tuple[Any, ...]


def _anywhere(tensor: torch.Tensor) -> ag.Array:
    return upload(tensor) if tensor.is_cpu else read(tensor)


def _key(indices: list[torch.Tensor | None]) -> Key:
    """Indices may be on the CPU. A mask of bytes is an old form of one of bools."""
    arrays = [None if each is None else _anywhere(each) for each in indices]
    if any(each is not None and each.dtype.kind == "f" for each in arrays):
        raise IndexError("tensors used as indices must be long, int, byte or bool tensors")
    return tuple(slice(None) if x is None else x != 0 if x.dtype is ag.uint8 else x for x in arrays)


@kernel("index.Tensor")
def index(x: torch.Tensor, indices: list[torch.Tensor | None]) -> torch.Tensor:
    if x.is_cpu:
        raise RuntimeError("indices should be on the CPU, like the indexed tensor. Use .cpu()")
    return new_tensor(read(x)[_key(indices)])


def _put(x: ag.Array, key: Key, values: Any, accumulate: bool) -> ag.Array:
    result = ag.copy(x)
    if not accumulate:
        result[key] = values
    elif x.dtype is ag.bool:
        return cast(_put(cast(x, ag.int32), key, values, True), ag.bool)
    else:
        result.add_at(key, values)
    return result


@kernel("_index_put_impl_")
def index_put(
    x: torch.Tensor, indices: Any, values: torch.Tensor, accumulate: bool, _: bool
) -> Any:
    check_is_writable(x)
    base, given = read(x), read(values)
    same_dtype(base, given if values.ndim else None)
    write(x, _put(base, _key(indices), given, accumulate))
    return x


def _checked(indices: ag.Array, size: int, operation: str) -> ag.Array:
    if indices.dtype.kind != "i" and indices.size > 0:
        raise RuntimeError(f"{operation}: expected int32 or int64 for index, not {indices.dtype}")
    return _checks.check_indices(cast(indices, ag.int64), size, operation)


def _elementwise_key(x: ag.Array, dim: int, indices: ag.Array, operation: str) -> Key:
    """Along all other axes, an element's index is its own place among the indices."""
    axis = axis_of(x, dim)
    others = (i for i in range(x.ndim) if i != axis)
    if indices.ndim != x.ndim or any(indices.shape[i] > x.shape[i] for i in others):
        raise RuntimeError(
            f"{operation}: the index {indices.shape} does not fit the input {x.shape}"
        )
    key = [along(ag.arange(n), i, x.ndim) for i, n in enumerate(indices.shape)]
    key[axis] = _checked(indices, x.shape[axis], operation)
    return tuple(key)


@rule("gather")
def gather(x: ag.Array, dim: int, indices: ag.Array, sparse_grad: bool) -> ag.Array:
    if indices.size == 0:
        return ag.zeros(indices.shape, x.dtype)
    own, axis = at_least_1d(x), axis_of(x, dim)
    picks = _elementwise_key(own, dim, at_least_1d(indices), "gather")[axis]
    corner = tuple(slice(None if i == axis else n) for i, n in enumerate(picks.shape))
    return ag.reshape(ag.take_along_axis(own[corner], picks, axis), indices.shape)


_REDUCTIONS = {"prod": "mul", "multiply": "mul", "amax": "max", "amin": "min"}


def _reduced(x: ag.Array, key: Key, values: Any, reduction: str | None, with_own: bool) -> ag.Array:
    """`key` has arrays for the leading axes."""
    if reduction in (None, "add", "sum", "mean"):
        start = x if with_own else _put(x, key, 0, False)
        result = _put(start, key, values, reduction is not None)
        if reduction != "mean":
            return result
        counts = ag.maximum(_put(ag.full(x.shape, int(with_own), ag.int32), key, 1, True), 1)
        return cast(
            result / cast(counts, x.dtype) if x.dtype.kind == "f" else result // counts, x.dtype
        )
    if reduction not in _REDUCTIONS:
        raise RuntimeError(f"reduce must be sum, prod, mean, amax or amin, not {reduction}")
    if not with_own:  # any of the values is neutral for an extreme
        x = _put(x, key, 1 if _REDUCTIONS[reduction] == "mul" else values, False)
    return _formulas.scatter_reduce(x, key, ag.asarray(values, x.dtype), _REDUCTIONS[reduction])


@rule("scatter.src scatter.value scatter.reduce scatter.value_reduce scatter_reduce.two")
def scatter(
    x: ag.Array,
    dim: int,
    indices: ag.Array,
    source: Any,
    reduction: Any = None,
    with_own: bool = True,
) -> ag.Array:
    if indices.size == 0:
        return x
    own, picks = at_least_1d(x), at_least_1d(indices)
    if isinstance(source, ag.Array):
        same_dtype(x, source)
        values = at_least_1d(source)[tuple(map(slice, picks.shape))]
        if values.shape != picks.shape:
            raise RuntimeError(
                f"scatter: the index {picks.shape} is larger than src {source.shape}"
            )
    else:
        values = as_element(source, x.dtype)
    key = _elementwise_key(own, dim, picks, "scatter")
    return ag.reshape(_reduced(own, key, values, reduction, with_own), x.shape)


rule("scatter_add")(lambda x, dim, indices, source: scatter(x, dim, indices, source, "sum"))


def _vector_of(indices: ag.Array, x: ag.Array, dim: int, operation: str) -> ag.Array:
    if indices.ndim > 1:
        raise IndexError(f"{operation}: Index is supposed to be a vector")
    return _checked(ag.ravel(indices), at_least_1d(x).shape[axis_of(x, dim)], operation)


@kernel("index_select")
def index_select(tensor: torch.Tensor, dim: int, indices: torch.Tensor) -> torch.Tensor:
    x = read(tensor)
    picks = _vector_of(_anywhere(indices), x, dim, "index_select")
    taken = ag.take(at_least_1d(x), picks, axis_of(x, dim))
    return new_tensor(taken if x.ndim else ag.reshape(taken, ()))


@rule("index_reduce index_copy")
def index_reduce(
    x: ag.Array,
    dim: int,
    indices: ag.Array,
    source: ag.Array,
    reduction: Any = None,
    with_own: bool = True,
) -> ag.Array:
    same_dtype(x, source)
    axis, picks = axis_of(x, dim), _vector_of(indices, x, dim, "index_reduce")
    rows, values = (ag.moveaxis(at_least_1d(each), axis, 0) for each in (x, source))
    if values.shape != (len(picks), *rows.shape[1:]):
        raise RuntimeError(
            f"the source {source.shape} does not fit {len(picks)} slices of {x.shape}"
        )
    result = _reduced(rows, (picks,), values, reduction, with_own)
    return ag.reshape(ag.moveaxis(result, 0, axis), x.shape)


@rule("index_add")
def index_add(x: ag.Array, dim: int, indices: ag.Array, source: ag.Array, alpha: float) -> ag.Array:
    scaled = source if alpha == 1 else cast(source * alpha, source.dtype)
    return index_reduce(x, dim, indices, scaled, "sum")


@rule("index_fill.int_Scalar index_fill.int_Tensor")
def index_fill(x: ag.Array, dim: int, indices: ag.Array, value: Any) -> ag.Array:
    key = (slice(None),) * axis_of(x, dim) + (ag.ravel(indices),)
    number = value if isinstance(value, ag.Array) else as_element(value, x.dtype)
    return ag.reshape(_put(at_least_1d(x), key, number, False), x.shape)


rule("take")(lambda x, indices: ag.take(x, indices))


@rule("put")
def put(x: ag.Array, indices: ag.Array, source: ag.Array, accumulate: bool) -> ag.Array:
    if indices.size != source.size:
        raise IndexError("put_(): Expected source and index to have the same number of elements")
    return ag.reshape(
        _put(ag.ravel(x), (ag.ravel(indices),), ag.ravel(source), accumulate), x.shape
    )


def _check_mask(mask: ag.Array) -> None:
    if mask.dtype is not ag.bool:
        raise RuntimeError(f"expected a mask of bools, not of {mask.dtype}")


@rule("masked_select")
def masked_select(x: ag.Array, mask: ag.Array) -> ag.Array:
    _check_mask(mask)
    x, mask = map(ag.ravel, ag.broadcast_arrays(x, mask))
    return x[mask]


@rule("masked_scatter")
def masked_scatter(x: ag.Array, mask: ag.Array, source: ag.Array) -> ag.Array:
    _check_mask(mask)
    same_dtype(x, source)
    x, mask = ag.broadcast_arrays(x, mask)
    counts = ag.reshape(ag.cumulative_sum(ag.ravel(mask)), mask.shape)
    counts = _checks.check(counts, counts <= source.size, "masked_scatter: the source is too short")
    return ag.where(mask, ag.take(ag.pad(ag.ravel(source), [(1, 0)]), counts), x)


@rule("nonzero")
def nonzero(x: ag.Array) -> ag.Array:
    return ag.stack(ag.nonzero(at_least_1d(x)), 1)[:, : x.ndim]


@rule("nonzero_static")
def nonzero_static(x: ag.Array, size: int, fill_value: int) -> ag.Array:
    if size < 0:
        raise RuntimeError("nonzero_static: 'size' must be a non-negative integer")
    found = nonzero(x)[:size]
    return ag.pad(found, [(0, size - len(found)), (0, 0)], constant_values=fill_value)
