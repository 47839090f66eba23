"""BLAS functions, computed by anygpu's own kernels."""

from collections.abc import Callable

import anygpu as ag
from anygpu.pygpu._array import GpuArray


def _operand(x: GpuArray, rank: int, transposed: bool = False) -> ag.Array:
    if x.ndim != rank:
        raise TypeError(f"expected an array of {rank} axes, not the shape {x.shape}")
    if x.dtype.kind != "f":
        raise ValueError(f"BLAS takes floats, not {x.dtype}")
    return x.array.mT if transposed else x.array


def _accumulated(
    product: ag.Array, beta: float, into: GpuArray | None, overwrite: bool
) -> GpuArray:
    """Returns product + beta * into. If beta is 0, `into` is not read."""
    if into is None:
        if beta != 0:
            raise ValueError("a beta other than 0 needs an array to add")
        return GpuArray(product)
    if into.shape != product.shape:
        raise ValueError(f"the result has the shape {product.shape}, not {into.shape}")
    result = product + beta * into.array if beta != 0 else product
    target = into if overwrite else into.copy()
    target.array[...] = result
    return target


def dot(X: GpuArray, Y: GpuArray, Z: GpuArray | None = None, overwrite_z: bool = False) -> GpuArray:
    return _accumulated(_operand(X, 1) @ _operand(Y, 1), 0, Z, overwrite_z)


def gemv(
    alpha: float,
    A: GpuArray,
    X: GpuArray,
    beta: float = 0.0,
    Y: GpuArray | None = None,
    trans_a: bool = False,
    overwrite_y: bool = False,
) -> GpuArray:
    return _accumulated(alpha * (_operand(A, 2, trans_a) @ _operand(X, 1)), beta, Y, overwrite_y)


def ger(
    alpha: float, X: GpuArray, Y: GpuArray, A: GpuArray | None = None, overwrite_a: bool = False
) -> GpuArray:
    return _accumulated(
        alpha * ag.outer(_operand(X, 1), _operand(Y, 1)), A is not None, A, overwrite_a
    )


def _matrix_product(rank: int) -> Callable[..., GpuArray]:
    def product(
        alpha: float,
        A: GpuArray,
        B: GpuArray,
        beta: float,
        C: GpuArray | None = None,
        trans_a: bool = False,
        trans_b: bool = False,
        overwrite_c: bool = False,
    ) -> GpuArray:
        if rank == 3 and A.shape[:1] != B.shape[:1]:
            raise ValueError(f"the batches {A.shape} and {B.shape} differ in length")
        a, b = _operand(A, rank, trans_a), _operand(B, rank, trans_b)
        return _accumulated(alpha * (a @ b), beta, C, overwrite_c)

    return product


gemm, gemmBatch_3d = _matrix_product(2), _matrix_product(3)
