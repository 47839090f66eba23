from typing import Any

import anygpu as ag
from anygpu.keras.backend import tensor as t
from anygpu.keras.backend.tensor import Like, floats, op


def _factors(*operands: Like) -> list[ag.Array]:
    """Promotes the operands. Quantized layers need products of int8 to be summed in int32."""
    own = t.arrays(*operands)
    is_int8 = own[0].dtype is ag.int8 and all(t.array(x).dtype is ag.int8 for x in operands)
    return [each.astype(ag.int32) for each in own] if is_int8 else own


matmul = op(lambda x1, x2: ag.matmul(*_factors(x1, x2)))
dot = op(lambda x1, x2: ag.dot(*t.arrays(x1, x2)))
outer = op(lambda x1, x2: ag.outer(*t.arrays(x1, x2)))
vdot = op(lambda x1, x2: ag.dot(*map(ag.ravel, t.arrays(x1, x2))))
slogdet = op(lambda x: ag.linalg.slogdet(floats(x)))


@op
def einsum(subscripts: str, *operands: Like, **options: Any) -> ag.Array:
    # These options are ignored: Keras decides the result's type, and the others only affect speed.
    if unknown := options.keys() - {"optimize", "precision", "preferred_element_type"}:
        raise TypeError(f"einsum: anygpu has no option `{min(unknown)}`")
    return ag.einsum(subscripts, *_factors(*operands))


@op
def tensordot(x1: Like, x2: Like, axes: Any = 2) -> ag.Array:
    a, b = t.arrays(x1, x2)
    return ag.tensordot(a, b, axes)


@op
def inner(x1: Like, x2: Like) -> ag.Array:
    a, b = t.arrays(x1, x2)
    return ag.tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


@op
def kron(x1: Like, x2: Like) -> ag.Array:
    a, b = t.arrays(x1, x2)
    rank = max(a.ndim, b.ndim)
    a, b = (ag.expand_dims(each, range(rank - each.ndim)) for each in (a, b))
    product = ag.expand_dims(a, range(1, 2 * rank, 2)) * ag.expand_dims(b, range(0, 2 * rank, 2))
    return product.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)])


def _in_space(vectors: ag.Array) -> ag.Array:
    """Appends a zero to vectors in the plane."""
    return ag.pad(vectors, [(0, 0)] * (vectors.ndim - 1) + [(0, int(vectors.shape[-1] == 2))])


@op
def cross(
    x1: Like, x2: Like, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> ag.Array:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = t.arrays(x1, x2)
    a, b = ag.moveaxis(a, axisa, -1), ag.moveaxis(b, axisb, -1)
    product = ag.linalg.cross(_in_space(a), _in_space(b))
    return product[..., 2] if a.shape[-1] == b.shape[-1] == 2 else ag.moveaxis(product, -1, axisc)


@op
def cov(x: Like) -> ag.Array:
    own = floats(x)
    centred = own - own.mean(-1, keepdims=True)
    return ag.squeeze(centred @ centred.T / (own.shape[-1] - 1))


@op
def corrcoef(x: Like) -> ag.Array:
    matrix = t.array(cov(x))
    deviations = ag.sqrt(ag.diag(matrix) if matrix.ndim else matrix)
    return ag.clip(matrix / ag.outer(deviations, deviations).reshape(matrix.shape), -1, 1)


@op
def correlate(x1: Like, x2: Like, mode: str = "valid") -> ag.Array:
    t.check_choice("mode", mode, ("valid", "same", "full"))
    a, b = t.arrays(x1, x2, at_least=float)
    if len(a) < len(b):
        return t.array(correlate(b, a, mode))[::-1]
    n = len(b)
    widths = {"valid": (0, 0), "same": (n // 2, (n - 1) // 2), "full": (n - 1, n - 1)}[mode]
    return ag.nn.conv(a[None, :, None], b[:, None, None], padding=[widths]).ravel()
