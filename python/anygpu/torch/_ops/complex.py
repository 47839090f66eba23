"""Complex numbers, and Fourier transforms."""

from typing import Any

import anygpu as ag
from anygpu._core import private
from anygpu.torch._conversion import Format
from anygpu.torch._dispatch import rule
from anygpu.torch._dtypes import same_dtype


def _check_parts(a: ag.Array, b: ag.Array) -> None:
    same_dtype(a, b)
    if a.dtype not in (ag.float32, ag.float64):
        raise NotImplementedError(f"the parts of a complex number are 32 or 64 bits, not {a.dtype}")


@rule("complex", Format.PRESERVED)
def from_parts(real: ag.Array, imaginary: ag.Array) -> ag.Array:
    _check_parts(real, imaginary)
    return private.make_complex(real, imaginary)


@rule("polar", Format.PRESERVED)
def from_polar(size: ag.Array, angle: ag.Array) -> ag.Array:
    _check_parts(size, angle)
    return private.make_complex(size * ag.cos(angle), size * ag.sin(angle))


rule("_conj_physical", Format.PRESERVED)(ag.conj)


def _norm(normalization: int, is_forward: bool) -> str:
    """PyTorch's 0, 1 and 2 divide by 1, by the root of the length, and by the length."""
    return ("backward", "ortho", "forward")[normalization if is_forward else 2 - normalization]


def _check_signal(x: ag.Array) -> None:
    if x.dtype.itemsize < 4:
        raise NotImplementedError(f"anygpu has no Fourier transform of {x.dtype}. Use .float()")


@rule("_fft_c2c")
def complex_to_complex(x: ag.Array, dims: list[int], normalization: int, forward: bool) -> Any:
    transform = ag.fft.fftn if forward else ag.fft.ifftn
    return transform(x, None, dims, _norm(normalization, forward))


@rule("_fft_r2c")
def real_to_complex(x: ag.Array, dims: list[int], normalization: int, onesided: bool) -> Any:
    _check_signal(x)
    return (ag.fft.rfftn if onesided else ag.fft.fftn)(x, None, dims, _norm(normalization, True))


@rule("_fft_c2r")
def complex_to_real(x: ag.Array, dims: list[int], normalization: int, length: int) -> ag.Array:
    lengths = [*(x.shape[dim] for dim in dims[:-1]), length]
    return ag.fft.irfftn(x, lengths, dims, _norm(normalization, False))
