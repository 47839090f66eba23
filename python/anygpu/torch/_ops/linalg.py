"""Matrix products on the device, and decompositions on the host."""

from typing import Any

import torch

import anygpu as ag
from anygpu.torch._dispatch import operators, register, rule
from anygpu.torch._dtypes import cast, same_dtype, widened
from anygpu.torch._ops.memory import download
from anygpu.torch._schemas import Op
from anygpu.torch._storage import DEVICE


def _product(a: ag.Array, b: ag.Array, ranks: tuple[int, int]) -> ag.Array:
    if (a.ndim, b.ndim) != ranks or a.shape[:-2] != b.shape[:-2]:
        raise RuntimeError(f"expected operands of {ranks} dimensions, not {a.shape} and {b.shape}")
    if a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        shapes = " and ".join("x".join(map(str, each.shape)) for each in (a, b))
        raise RuntimeError(f"mat1 and mat2 shapes cannot be multiplied ({shapes})")
    same_dtype(a, b)
    return a @ b


def _added(x: ag.Array, product: ag.Array, beta: float, alpha: float) -> ag.Array:
    """With beta 0, not even a NaN in x has an effect."""
    same_dtype(x, product)
    x = widened(ag.broadcast_to(x, product.shape))
    total = widened(product) if alpha == 1 else widened(product) * alpha
    if beta != 0:
        total = total + (x if beta == 1 else x * beta)
    return cast(total, product.dtype)


def _products(name: str, adding: str, ranks: tuple[int, int]) -> None:
    rule(name, is_product=True)(lambda a, b: _product(a, b, ranks))
    rule(adding, is_product=True)(
        lambda x, a, b, *scales: _added(x, _product(a, b, ranks), *scales)
    )


_products("mm", "addmm", (2, 2))
_products("bmm", "baddbmm", (3, 3))
_products("mv", "addmv", (2, 1))
rule("dot", is_product=True)(lambda a, b: _product(a, b, (1, 1)))
rule("vdot", is_product=True)(lambda a, b: _product(ag.conj(a), b, (1, 1)))


@rule("addbmm", is_product=True)
def add_summed_products(
    x: ag.Array, a: ag.Array, b: ag.Array, beta: float, alpha: float
) -> ag.Array:
    return _added(x, cast(ag.sum(_product(a, b, (3, 3)), 0), a.dtype), beta, alpha)


# As for anygpu's arrays, LAPACK's work is done on the host. docs/pytorch.md lists these.
ON_HOST = """
    _cholesky_solve_helper _linalg_det _linalg_eigh _linalg_slogdet _linalg_solve_ex _linalg_svd
    cholesky cholesky_inverse geqrf linalg_cholesky_ex linalg_eig _linalg_eigvals
    linalg_householder_product linalg_inv_ex
    linalg_ldl_factor_ex linalg_ldl_solve linalg_lstsq linalg_lu linalg_lu_factor_ex
    linalg_lu_solve linalg_matrix_exp linalg_matrix_sqrth linalg_polar linalg_qr
    linalg_solve_triangular lu_unpack ormqr triangular_solve
"""


def _on_host(op: Op) -> None:
    count = sum(not each.kwarg_only for each in op._schema.arguments)
    names = [each.name for each in op._schema.arguments[count:]]

    def call(*arguments: Any) -> Any:
        given = [download(x) if isinstance(x, torch.Tensor) else x for x in arguments]
        results = op(*given[:count], **dict(zip(names, given[count:], strict=True)))
        if isinstance(results, torch.Tensor):
            return results.to(DEVICE)
        return tuple(each.to(DEVICE) for each in results)

    register(op, call, inlines=False)


for _op in operators(ON_HOST):
    _on_host(_op)
