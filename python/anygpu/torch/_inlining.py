"""Runs an operator's Python code once for each signature.

A signature is all about the arguments but their values: sizes, strides, types, aliasing and
options. The first call with one traces the operator. Every call, also that one, then only adds the
traced function to the lazy graph, in C++. So all steps of a loop make the same graph.
"""

from collections.abc import Callable, Sequence
from typing import Any

import anygpu as ag
from anygpu._core import torch as native
from anygpu.torch import _evaluation, _memory
from anygpu.torch._dynamo import hidden_from_dynamo
from anygpu.torch._tracing import Trace, Untraceable

Function = Callable[..., Any]


def _traced(
    function: Function, arguments: Sequence[Any], arrays: Sequence[ag.Array]
) -> native.TracedOperator:
    traces = []

    def on_arrays(tracers: Sequence[ag.Array]) -> list[ag.Array]:
        trace = Trace(lambda *given: function(tracers, *given), arguments, tracers)
        if trace.leaves_memory_unset():
            raise Untraceable("a tensor costs nothing until it is written")
        traces.append(trace)
        written = (_memory.value_as_stored(x, x.arrangement) for x in trace.written.values())
        return [*trace.fresh_arrays(), *written]

    with _evaluation.recording_hooks() as hooks:
        inlined = native.InlinedFunction(on_arrays, arrays)
    [trace] = traces
    written_as = [each.arrangement for each in trace.written.values()]
    return native.TracedOperator(
        inlined, hooks, trace.fresh_arrangements(), list(trace.written), written_as, trace.results
    )


def inlined(run: Function, with_floats_as_arrays: Function | None = None) -> Function:
    """Has the effect of `run`, which must depend on nothing but its arguments.

    Floats are part of the signature. If they keep changing, `with_floats_as_arrays` can do the same
    work with an array in place of each.
    """

    def call(tracers: Sequence[ag.Array], args: Sequence[Any], items: Sequence[Any]) -> Any:
        if with_floats_as_arrays is None:
            return run(*args, **dict(items))
        floats = iter(tracers[len(tracers) - sum(type(x) is float for x in args) :])
        return with_floats_as_arrays(*(next(floats) if type(x) is float else x for x in args))

    @hidden_from_dynamo
    def trace(args: Any, kwargs: dict[str, Any], arrays: Any) -> native.TracedOperator | None:
        try:
            return _traced(call, (args, list(kwargs.items())), arrays)
        except Exception:  # Tracing changes nothing, and `run` raises any error of the user's.
            return None

    limit, floats_are_data = _evaluation.WRITES_PER_GRAPH, with_floats_as_arrays is not None
    return native.Operator(
        trace, hidden_from_dynamo(run), _evaluation.flush, limit, floats_are_data
    )
