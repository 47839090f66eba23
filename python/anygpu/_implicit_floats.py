"""Tells `math.exp(x)` and `host[i] = x`, which would lose a gradient, from `float(x)`.

Python calls __float__ for all of them, so only the calling instruction shows which it is.
"""

import dis
import sys
from types import FrameType, ModuleType

from anygpu._core import Array, private

NUMERIC_PACKAGES = ("cmath", "math", "numpy", "scipy")


def _is_numeric(callee: object) -> bool:
    if isinstance(callee, ModuleType):
        module = callee.__name__
    else:
        module = getattr(callee, "__module__", type(callee).__module__)
    return str(module).partition(".")[0] in NUMERIC_PACKAGES


def _converts_implicitly(frame: FrameType) -> bool:
    steps = [each for each in dis.get_instructions(frame.f_code) if each.offset <= frame.f_lasti]
    current = steps[-1]
    if current.opname in ("STORE_SUBSCR", "STORE_SLICE"):
        return True
    if "CALL" not in current.opname or current.positions is None:
        return False
    # A call's text starts with the name through which its function is found.
    start = current.positions.lineno, current.positions.col_offset
    names = {**frame.f_globals, **frame.f_locals}
    return any(
        _is_numeric(names.get(each.argval))
        for each in steps
        if each.opname.startswith("LOAD_")
        and isinstance(each.argval, str)
        and each.positions is not None
        and (each.positions.lineno, each.positions.col_offset) == start
    )


def refuse_implicit_float(x: Array) -> None:
    """For __float__ of an array that is being differentiated, or of a front end's tensor."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "anygpu":
        frame = frame.f_back
    if frame and _converts_implicitly(frame):
        private.refuse_if_differentiated(x, "passing it to NumPy or math")
