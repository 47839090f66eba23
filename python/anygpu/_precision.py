"""How products multiply, where no `jit` says otherwise."""

from anygpu._core import private

__all__ = ["default_precision", "set_default_precision"]


def default_precision() -> str:
    """Returns the precision of products: the one that was set, else ANYGPU_PRECISION, else fp32."""
    return private.default_precision()


def set_default_precision(name: str) -> None:
    """Makes later products of float32 arrays multiply in "fp32", "tf32", "fp16" or "bf16".

    It applies to arrays, to `jit` without a `precision` of its own, and to every front end.
    """
    private.set_default_precision(name)
