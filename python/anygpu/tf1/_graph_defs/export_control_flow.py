"""Exports branches as Switch and Merge, loops as frames, and TensorArrays."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from anygpu.tf1._control.bodies import Body
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.nodes import Operation, Tensor
from anygpu.tf1._graph.shapes import TensorShape
from anygpu.tf1._graph_defs.attributes import RESOURCE
from anygpu.tf1._graph_defs.writer import Context, Output

if TYPE_CHECKING:
    from anygpu.tf1._graph_defs.exporter import Exporter

Outputs = list[Output]


def _passed(
    w: "Exporter",
    kind: str,
    x: Output,
    *others: Output,
    count: int = 1,
    after: Sequence[str] = (),
    **settings: Any,
) -> Outputs:
    """Adds a node whose outputs are x again."""
    outputs = w.node(
        "Ref" * x.is_reference + kind,
        [x, *others],
        [x.dtype] * count,
        None,
        after,
        T=x.dtype,
        **settings,
    )
    return [each._replace(is_reference=x.is_reference) for each in outputs]


def _merge(w: "Exporter", inputs: Outputs) -> Output:
    return w.node(
        "Merge", inputs, [inputs[0].dtype, dtypes.int32], T=inputs[0].dtype, N=len(inputs)
    )[0]


def _scalar(w: "Exporter", x: Tensor, given: Output) -> Output:
    return given if x.shape.rank == 0 else w.add("Reshape", [given, []], [x.dtype])[0]


def _body(w: "Exporter", body: Body, arguments: Sequence[Output]) -> Outputs:
    w.context.outputs.update(zip(body.parameters, arguments, strict=True))
    w.write_body(body)
    return [w.value(x) for x in body.results]


def _if(w: "Exporter", op: Operation) -> Outputs:
    outer = w.context
    truth = _passed(w, "Identity", _scalar(w, op.inputs[0], w.value(op.inputs[0])))[0]
    pivots = _passed(w, "Switch", truth, truth, count=2)

    def branch(body: Body, side: int) -> Outputs:
        def enter(x: Output) -> Output:
            with w.within(outer):
                switched = _passed(w, "Switch", x, truth, count=2)[side]
            context.guarded.add(switched.node)
            return switched

        context = Context(outer, enter)
        with w.within(context):
            pivot = _passed(w, "Identity", pivots[side])[0]
            context.pivot = pivot.node
            results = _body(w, body, [])
            effects = [context.nodes[x] for x in body.targets if x in context.nodes]
            return [
                _passed(w, "Identity", x, after=effects)[0] if effects else x
                for x in results or [pivot]
            ]

    sides = [
        branch(body, side)
        for body, side in zip(op.attributes["construct"].bodies, (1, 0), strict=True)
    ]
    with w.within(outer):
        return [_merge(w, [second, first]) for first, second in zip(*sides, strict=True)]


def _loop(
    w: "Exporter",
    first: Outputs,
    goes_on: Callable[[Outputs], Output],
    step: Callable[[Outputs], Outputs],
) -> Outputs:
    outer, frame = w.context, w.unique_name(f"{w.stem}/frame")

    def enter(x: Output) -> Output:
        with w.within(outer):
            return _passed(
                w, "Enter", x, frame_name=frame, is_constant=True, parallel_iterations=1
            )[0]

    entered = [
        _passed(w, "Enter", x, frame_name=frame, is_constant=False, parallel_iterations=1)[0]
        for x in first
    ]
    with w.within(context := Context(outer, enter)):
        merged = [_merge(w, [x, x]) for x in entered]
        merges, context.pivot = w.nodes[-len(merged) :], merged[0].node
        truth = w.node("LoopCond", [goes_on(merged)], [dtypes.bool])[0]
        switches = [_passed(w, "Switch", x, truth, count=2) for x in merged]
        values = [_passed(w, "Identity", x)[0] for _, x in switches]
        context.pivot, context.guarded = values[0].node, {x.node for x in values}
        for merge, x in zip(merges, step(values), strict=True):
            merge.input[1] = str(_passed(w, "NextIteration", x)[0])
        context.pivot = None
        return [_passed(w, "Exit", x)[0] for x, _ in switches]


def _next(w: "Exporter", count: Output) -> Output:
    return w.add("Add", [count, 1], [dtypes.int32])[0]


def _while(w: "Exporter", op: Operation) -> Outputs:
    goes_on, step = op.attributes["construct"].bodies
    first = [w.constant(0), *map(w.value, op.inputs[: op.attributes["carry_count"]])]
    count, *last = _loop(
        w,
        first,
        lambda now: _scalar(w, goes_on.results[0], _body(w, goes_on, now[1:])[0]),
        lambda now: [_next(w, now[0]), *_body(w, step, now[1:])],
    )
    return [*last, count]


def _length(w: "Exporter", x: Output) -> Output:
    return _row(w, w.add("Shape", [x], [dtypes.int32])[0], w.constant(0))


def _row(w: "Exporter", x: Output, index: Output) -> Output:
    start = w.add("Reshape", [index, [1]], [dtypes.int32])[0]
    return w.add("StridedSlice", [x, start, _next(w, start), [1]], [x.dtype], shrink_axis_mask=1)[0]


def _indices(w: "Exporter", count: Output) -> Output:
    return w.add("Range", [0, count, 1], [dtypes.int32])[0]


def _int32(w: "Exporter", x: Any) -> Output:
    given = w.value(x) if isinstance(x, Tensor) else w.constant(x)
    return given if given.dtype is dtypes.int32 else w.add("Cast", [given], [dtypes.int32])[0]


def _new_array(
    w: "Exporter", key: Any, size: Output, dtype: Any, shape: TensorShape, may_grow: bool = False
) -> Output:
    """Returns the flow. The context keeps the handle under the key."""
    settings = {
        "dtype": dtype,
        "element_shape": shape,
        "dynamic_size": may_grow,
        "clear_after_read": False,
    }
    w.context.outputs[key], flow = w.node(
        "TensorArrayV3", [size], [RESOURCE, dtypes.float32], **settings
    )
    return flow


def _write(w: "Exporter", kind: str, key: Any, *inputs: Output) -> Output:
    """The inputs are the indices, the values and the flow."""
    return w.node(kind, [w.context[key], *inputs], [dtypes.float32], T=inputs[1].dtype)[0]


def _read(w: "Exporter", kind: str, key: Any, indices: Output, flow: Output, dtype: Any) -> Output:
    return w.node(kind, [w.context[key], indices, flow], [dtype], dtype=dtype)[0]


def _scan(w: "Exporter", op: Operation) -> Outputs:
    construct, count = op.attributes["construct"], op.attributes["carry_count"]
    (body,) = construct.bodies
    sequences, stacked = op.inputs[count : len(body.parameters)], body.results[count:]
    steps = _length(w, w.value(sequences[0])) if sequences else _int32(w, op.inputs[count])
    w.context.outputs[op, "steps"] = steps
    flows = [_new_array(w, (op, i), steps, x.dtype, x.shape) for i, x in enumerate(stacked)]

    def step(now: Outputs) -> Outputs:
        after = _next(w, now[0])
        index = (
            w.add("Sub", [w.context[op, "steps"], after], [dtypes.int32])[0]
            if op.attributes["reverse"]
            else now[0]
        )
        results = _body(
            w, body, [*now[1 : count + 1], *(_row(w, w.value(x), index) for x in sequences)]
        )
        pairs = enumerate(zip(results[count:], now[count + 1 :], strict=True))
        written = [_write(w, "TensorArrayWriteV3", (op, i), index, *pair) for i, pair in pairs]
        return [after, *results[:count], *written]

    _, *last = _loop(
        w,
        [w.constant(0), *map(w.value, op.inputs[:count]), *flows],
        lambda now: w.add("Less", [now[0], w.context[op, "steps"]], [dtypes.bool])[0],
        step,
    )
    pairs = enumerate(zip(last[count:], stacked, strict=True))
    return [
        *last[:count],
        *(
            _read(w, "TensorArrayGatherV3", (op, i), _indices(w, steps), flow, x.dtype)
            for i, (flow, x) in pairs
        ),
    ]


def _tensor_array(w: "Exporter", op: Operation) -> Outputs:
    array, dtype = op.attributes["array"], op.inputs[0].dtype
    if op.kind == "TensorArray":
        return [
            _new_array(w, array, _int32(w, op.arguments[1]), dtype, array.shape, array.may_grow)
        ]
    flow = w.value(op.inputs[0])
    if op.kind in ("TensorArraySize", "TensorArrayStack"):
        size = w.node("TensorArraySizeV3", [w.context[array], flow], [dtypes.int32])[0]
        return [
            size
            if op.kind == "TensorArraySize"
            else _read(w, "TensorArrayGatherV3", array, _indices(w, size), flow, dtype)
        ]
    if op.kind in ("TensorArrayRead", "TensorArrayGather"):
        return [_read(w, f"{op.kind}V3", array, _int32(w, op.inputs[1]), flow, dtype)]
    values = w.value(op.inputs[1])
    if op.kind == "TensorArrayUnstack":
        return [
            _write(w, "TensorArrayScatterV3", array, _indices(w, _length(w, values)), values, flow)
        ]
    return [_write(w, f"{op.kind}V3", array, _int32(w, op.inputs[2]), values, flow)]


RULES: dict[str, Callable[["Exporter", Operation], Outputs]] = {
    "If": _if,
    "While": _while,
    "Scan": _scan,
    **{
        f"TensorArray{each}": _tensor_array
        for each in ("", "Size", "Stack", "Read", "Gather", "Unstack", "Write", "Scatter")
    },
}
