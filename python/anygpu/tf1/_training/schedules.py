"""The global step, and learning rate schedules."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from anygpu.tf1._graph.building import Function, Name, convert_to_tensor
from anygpu.tf1._graph.graph import Graph, GraphKeys, get_default_graph, name_scope
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._models import initializers, scopes
from anygpu.tf1._ops import indexing
from anygpu.tf1._ops.arranging import identity
from anygpu.tf1._ops.elementwise import cast, ceil, cos, equal, exp, floor, log, maximum, minimum


def get_global_step(graph: Graph | None = None) -> Any:
    graph = graph or get_default_graph()
    found = graph.get_collection(GraphKeys.GLOBAL_STEP)
    if len(found) > 1:
        raise ValueError(f"the graph has several global steps: {found}")
    try:
        step = found[0] if found else graph.get_tensor_by_name("global_step:0")
    except KeyError:
        return None
    assert_global_step(step)
    return step


def assert_global_step(global_step_tensor: Tensor) -> None:
    step = global_step_tensor
    if not step.dtype.is_integer or not step.shape.is_compatible_with([]):
        raise TypeError(f"the global step must be an integer scalar, unlike {step}")


def create_global_step(graph: Graph | None = None) -> Any:
    if get_global_step(graph) is not None:
        raise ValueError("the graph has a global step already; use get_or_create_global_step")
    keys = [GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP]
    with (graph or get_default_graph()).as_default():
        return scopes.get_variable(
            "global_step", [], "int64", initializers.zeros, None, False, keys
        )


def get_or_create_global_step(graph: Graph | None = None) -> Any:
    found = get_global_step(graph)
    return create_global_step(graph) if found is None else found


def global_step(sess: Any, global_step_tensor: Tensor) -> int:
    return int(sess.run(global_step_tensor))


def _schedule(
    kind: str, function: Function, rate: Any, numbers: Sequence[Any], name: Name
) -> Tensor:
    with name_scope(name, kind, [rate, *numbers]) as scope:
        first = convert_to_tensor(rate, preferred_dtype="float32")
        return identity(function(first, *(cast(x, first.dtype) for x in numbers)), scope)


def _decay(kind: str, factor: Function) -> Function:
    def op(
        learning_rate: Any,
        global_step: Any,
        decay_steps: Any,
        decay_rate: Any,
        staircase: bool = False,
        name: Name = None,
    ) -> Tensor:
        def decayed(rate: Tensor, step: Tensor, period: Tensor, decay: Tensor) -> Any:
            return rate * factor(floor(step / period) if staircase else step / period, decay)

        return _schedule(kind, decayed, learning_rate, [global_step, decay_steps, decay_rate], name)

    return op


exponential_decay = _decay("ExponentialDecay", lambda time, decay: decay**time)
natural_exp_decay = _decay("NaturalExpDecay", lambda time, decay: exp(-decay * time))
inverse_time_decay = _decay("InverseTimeDecay", lambda time, decay: 1 / (1 + decay * time))


def polynomial_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    end_learning_rate: Any = 0.0001,
    power: Any = 1.0,
    cycle: bool = False,
    name: Name = None,
) -> Tensor:
    def decayed(rate: Any, step: Any, period: Any, last: Any, exponent: Any) -> Any:
        period = period * maximum(ceil(step / period), 1) if cycle else period
        return (rate - last) * (1 - minimum(step, period) / period) ** exponent + last

    numbers = [global_step, decay_steps, end_learning_rate, power]
    return _schedule("PolynomialDecay", decayed, learning_rate, numbers, name)


def cosine_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, alpha: Any = 0.0, name: Name = None
) -> Tensor:
    def decayed(rate: Any, step: Any, period: Any, least: Any) -> Any:
        fraction = (1 + cos(math.pi * minimum(step, period) / period)) / 2
        return rate * ((1 - least) * fraction + least)

    return _schedule("CosineDecay", decayed, learning_rate, [global_step, decay_steps, alpha], name)


def cosine_decay_restarts(
    learning_rate: Any,
    global_step: Any,
    first_decay_steps: Any,
    t_mul: Any = 2.0,
    m_mul: Any = 1.0,
    alpha: Any = 0.0,
    name: Name = None,
) -> Tensor:
    def decayed(rate: Any, step: Any, period: Any, growth: Any, shrink: Any, least: Any) -> Any:
        time = step / period
        restarts = indexing.where_v2(
            equal(growth, 1), time, log(1 + time * (growth - 1)) / log(growth)
        )
        restarts = floor(restarts)
        past = indexing.where_v2(equal(growth, 1), restarts, (growth**restarts - 1) / (growth - 1))
        fraction = shrink**restarts * (1 + cos(math.pi * (time - past) / growth**restarts)) / 2
        return rate * ((1 - least) * fraction + least)

    numbers = [global_step, first_decay_steps, t_mul, m_mul, alpha]
    return _schedule("SGDRDecay", decayed, learning_rate, numbers, name)


def piecewise_constant(
    x: Any, boundaries: Sequence[Any], values: Sequence[Any], name: Name = None
) -> Tensor:
    if len(values) != len(boundaries) + 1:
        raise ValueError(f"{len(boundaries)} boundaries need {len(boundaries) + 1} values")
    known = [each for each in boundaries if not isinstance(each, Tensor)]
    if any(a > b for a, b in itertools.pairwise(known)):
        raise ValueError(f"piecewise_constant: the boundaries {known} do not increase")
    step = convert_to_tensor(x)
    passed = sum(
        (cast(step > cast(each, step.dtype), "int32") for each in boundaries), convert_to_tensor(0)
    )
    return indexing.gather(list(values), passed, name=name)


piecewise_constant_decay = piecewise_constant
