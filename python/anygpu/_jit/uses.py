"""Reads from a function's bytecode which parts of its variables it uses.

`self.layers[0].w` is a path of three steps from `self`. What a path ends at may be used in any way.
"""

import dis
import functools
import itertools
import types
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple


class Step(NamedTuple):
    kind: Literal["attribute", "item", "length"]
    key: Any = None


Path = tuple[Step, ...]

_VARIABLE_LOADS = ("LOAD_FAST", "LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_GLOBAL", "LOAD_NAME")


class Uses(NamedTuple):
    paths: dict[str, set[Path]]  # by variable
    globals: set[str]
    names: set[str]  # of attributes, and the strings that getattr() might get
    consumed: set[str]  # variables, attributes and keys that are read, and not just updated


def _is_subscript(instruction: dis.Instruction) -> bool:
    return instruction.opname == "BINARY_SUBSCR" or instruction.argrepr == "[]"


def _path_after(code: Sequence[dis.Instruction], load: int) -> Path:
    steps, at = [], load + 1
    while True:
        if code[at].opname in ("LOAD_ATTR", "LOAD_METHOD"):
            steps.append(Step("attribute", code[at].argval))
            at += 1
        elif code[at].opname in ("LOAD_CONST", "LOAD_SMALL_INT") and _is_subscript(code[at + 1]):
            steps.append(Step("item", code[at].argval))
            at += 2
        else:
            break
    follows_len = code[load - 1].opname == "LOAD_GLOBAL" and code[load - 1].argval == "len"
    if follows_len and code[at].opname in ("PRECALL", "CALL") and code[at].arg == 1:
        steps.append(Step("length"))
    return tuple(steps)


def _consumed(code: Sequence[dis.Instruction]) -> set[str]:
    """Returns the names that a line reads without assigning them, unlike in `calls += 1`."""
    names: set[str] = set()
    for _, group in itertools.groupby(code, lambda each: each.positions and each.positions.lineno):
        line = list(group)
        stores = [each for each in line if each.opname.startswith("STORE_")]
        stores_item = any(each.opname == "STORE_SUBSCR" for each in stores)
        loaded = {
            each.argval
            for each in line
            if each.opname.startswith("LOAD_") and isinstance(each.argval, str)
            if not (stores_item and each.opname == "LOAD_CONST")
        }
        names |= loaded - {each.argval for each in stores}
    return names


@functools.lru_cache(maxsize=1024)
def uses_of(code: types.CodeType) -> Uses:
    """Returns the uses in a function's code and in the functions nested within it."""
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    uses = Uses(defaultdict(set), set(), set(), _consumed(instructions))
    for at, each in enumerate(instructions):
        if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            uses.globals.add(each.argval)
        if each.opname.endswith(("_ATTR", "_METHOD")):
            uses.names.add(each.argval)
        elif any(load in each.opname for load in _VARIABLE_LOADS):
            # From Python 3.13 on, one instruction may name two variables.
            *others, last = each.argval if isinstance(each.argval, tuple) else [each.argval]
            for name in others:
                uses.paths[name].add(())
            uses.paths[last].add(_path_after(instructions, at))
    if "super" in uses.globals and code.co_argcount:
        uses.paths[code.co_varnames[0]].add(())
    for constant in code.co_consts:
        if isinstance(constant, str):
            uses.names.add(constant)
        elif isinstance(constant, types.CodeType):
            inner = uses_of(constant)
            uses.globals.update(inner.globals)
            uses.names.update(inner.names)
            uses.consumed.update(inner.consumed)
            for name, paths in inner.paths.items():
                uses.paths[name] |= paths
    return uses
