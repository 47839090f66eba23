"""Distinguishes an explicit `float(x)` from conversions that would silently lose a gradient.

Python calls __float__ for `math.exp(x)` and `host[i] = x` too, so only the calling instruction
shows which it is.
"""

import dis
import functools
import itertools
import sys
from collections import ChainMap
from types import CodeType, FrameType, ModuleType

from anygpu._core import Array, private

NUMERIC_PACKAGES = ("cmath", "math", "numpy", "scipy")


def _is_numeric(callee: object) -> bool:
    if isinstance(callee, ModuleType):
        module = callee.__name__
    else:
        module = getattr(callee, "__module__", type(callee).__module__)
    return str(module).partition(".")[0] in NUMERIC_PACKAGES


@functools.lru_cache(maxsize=256)
def _callees(code: CodeType, offset: int) -> list[str] | None:
    """Returns the variables that name what an instruction calls, or None if it stores an item."""
    instructions = [each for each in dis.get_instructions(code) if each.offset <= offset]
    current = instructions[-1]
    if current.opname in ("STORE_SUBSCR", "STORE_SLICE"):
        return None
    loads = [x for x in instructions if x.opname.startswith("LOAD_") and isinstance(x.argval, str)]
    # A call's source text starts with the name of its function, or of that function's module.
    own = [each for each in loads if _start(each) == _start(current) and "CALL" in current.opname]
    mapped = [
        second
        for first, second in itertools.pairwise(loads)
        if first.argval == "map" and _start(first) >= _start(current)
    ]
    return [each.argval for each in own + mapped]


def _start(instruction: dis.Instruction) -> tuple[int, int]:
    position = instruction.positions or dis.Positions()
    return position.lineno or 0, position.col_offset or 0


def _converts_implicitly(frame: FrameType) -> bool:
    callees = _callees(frame.f_code, frame.f_lasti)
    variables = ChainMap(frame.f_locals, frame.f_globals)
    return callees is None or any(_is_numeric(variables.get(name)) for name in callees)


def refuse_implicit_float(x: Array) -> None:
    """Called by __float__ of an array that is being differentiated, or of a front end's tensor."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "anygpu":
        frame = frame.f_back
    if frame and _converts_implicitly(frame):
        private.refuse_if_differentiated(x, "passing it to NumPy or math")
