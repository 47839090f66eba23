"""A compiled function sees and makes the changes that the plain one would, or refuses."""

import functools
import random
import types
import typing
from collections import UserDict, deque
from dataclasses import dataclass

import anygpu as ag
import numpy as np
import pytest

SCALE = 1.0


@pytest.mark.sampled
@pytest.mark.parametrize("make", [ag.ones, lambda n: ag.asarray(np.ones(n, "float32"))])
def test_a_captured_array_that_is_assigned_to(make):
    w, traces = make(2), []
    twin, view, spread = w.copy(), w[1:], ag.broadcast_to(w, (2, 2))
    function = ag.jit(lambda x: traces.append(1) or x * w + twin + view + spread[0])
    for step in range(1, 6):
        assert function(ag.ones(2)).tolist() == [3 * step + 1] * 2
        w[...] = step + 1
    assert len(traces) <= 2


def test_a_captured_array_whose_value_the_trace_has_used():
    limit, indices = ag.asarray(np.array([1.0])), ag.asarray([0, 1])
    function = ag.jit(lambda x: x[indices] * limit.item())
    assert function(ag.arange(3.0)).tolist() == [0, 1]
    limit += 1
    assert function(ag.arange(3.0)).tolist() == [0, 2]
    indices += 2
    with pytest.raises(IndexError):
        function(ag.arange(3.0)).numpy()


class Model:
    def __init__(self):
        self.layers = [types.SimpleNamespace(w=ag.ones(1))]
        self.history = []

    def __call__(self, x):
        return x * self.layers[0].w * self.factor()

    def factor(self):
        return SCALE


@pytest.mark.parametrize(
    "compiled",
    [
        ag.jit,
        lambda model: ag.jit(model.__call__),
        lambda model: ag.jit(lambda x: model(x) + 0),
        lambda model: ag.jit(ag.grad(lambda x: model(x).sum())),
        lambda model: functools.partial(ag.jit(lambda model, x: model(x)), model),
        lambda model: functools.partial(ag.jit(Model.__call__, static_argnums=0), model),
    ],
)
def test_what_is_replaced_in_an_object_or_a_global(compiled, monkeypatch):
    model = Model()
    function = compiled(model)
    assert function(ag.ones(1)) == 1
    model.layers[0].w += 1
    assert function(ag.ones(1)) == 2
    model.layers[0].w = model.layers[0].w + 1
    assert function(ag.ones(1)) == 3
    model.layers = [types.SimpleNamespace(w=ag.full(1, 4.0))]
    assert function(ag.ones(1)) == 4
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    assert function(ag.ones(1)) == 8


def test_captured_variables_dicts_and_numpy_arrays():
    bias, table, host = ag.zeros(1), {"w": ag.ones(1)}, np.ones(1, "float32")
    function = ag.jit(lambda x: x * table["w"] * (host * 2) + bias)
    assert function(1.0) == 2
    bias = ag.ones(1)
    assert function(1.0) == 3
    table["w"] = ag.full(1, 2.0)
    assert function(1.0) == 5
    host[0] = 2
    assert function(1.0) == 9


def test_what_the_function_does_not_use_causes_no_trace():
    model, traces = Model(), []
    function = ag.jit(lambda x: traces.append(x.shape) or model(x))
    for step in range(6):
        model.history.append(function(ag.ones(1 + step % 2)))
    assert traces == [(1,), (2,)]


def test_replacing_an_array_outside_is_refused_and_loses_nothing():
    def update(layer, x):
        layer.w = layer.w - x

    layer = type("Layer", (), {})()
    layer.w = ag.ones(1)
    with pytest.raises(TypeError, match="Return the new value"):
        ag.jit(update)(layer, 1.0)
    assert layer.w.tolist() == [1]


def test_a_counter_costs_traces_only_if_the_result_depends_on_it():
    state, calls, steps = types.SimpleNamespace(step=0), {"count": 0}, 0

    def by_attribute(x):
        state.step += 1
        return x * state.step

    def by_closure(x):
        nonlocal steps
        steps = steps + 1
        return x * steps

    def counting(x):
        calls["count"] += 1
        return x

    for function in map(ag.jit, [by_attribute, by_closure]):
        assert [function(1.0).item() for _ in range(3)] == [1, 2, 3]
    function = ag.jit(counting)
    assert [function(1.0).item() for _ in range(3)] == [calls["count"]] * 3


def test_the_hosts_random_numbers_are_drawn_in_every_call():
    rng = np.random.default_rng(0)
    draws = [lambda: rng.normal(0, 1), lambda: np.random.normal(0, 1), lambda: random.gauss(0, 1)]
    for draw in [*draws, random.random, np.random.rand, rng.random]:
        function = ag.jit(lambda x, draw=draw: x + draw())
        assert len({function(0.0).item() for _ in range(3)}) == 3


def test_the_order_of_a_dict_counts():
    joined = ag.jit(lambda parts: ag.stack(list(parts.values())))
    assert joined({"a": 1.0, "b": 2.0}).tolist() == [1, 2]
    assert joined({"b": 2.0, "a": 1.0}).tolist() == [2, 1]


def increase(a, b):
    a += 1
    b *= 10
    return a + 0


@pytest.mark.parametrize("rows", [(slice(0, 2), slice(1, 3)), (slice(None), slice(None))])
def test_overlapping_arguments(rows):
    function = ag.jit(increase)
    for first, second in (rows, rows[::-1], (slice(0, 2), slice(2, 4))):
        x, host = ag.arange(4.0), np.arange(4.0)
        assert (
            function(x[first], x[second]).tolist() == increase(host[first], host[second]).tolist()
        )
        assert x.tolist() == host.tolist()


def test_other_overlaps_are_refused():
    x, host = ag.zeros(2), np.zeros(3)
    with pytest.raises(TypeError, match="another name"):
        ag.jit(lambda a: increase(a, x * 1))(x)
    with pytest.raises(TypeError, match="overlaps"):
        ag.jit(increase)(host[:2], host[1:])
    assert x.tolist() + host.tolist() == [0] * 5


def test_assignments_reach_numpy_arrays_and_containers():
    @dataclass
    class State:
        total: object

    @ag.jit
    def update(host, table, items, state):
        host[1] += 1
        table["inner"]["w"] = table["inner"]["w"] * 2
        table["new"] = table.pop("old", 0.0) + 1
        items[0] = items[0] + 1
        state.total = state.total + host.sum()

    host, inner, items, state = np.zeros(2), {"w": ag.ones(1)}, [ag.zeros(1), "same"], State(0.0)
    table = {"inner": inner, "old": 5.0}
    for _ in range(3):
        update(host, table, items, state)
    assert (host.tolist(), inner["w"], items, state.total) == ([0, 3], 8, [3, "same"], 6)
    assert table == {"inner": inner, "new": 1}


class Trainer:
    def __init__(self):
        self.weights, self.options, self.traces = ag.zeros(1), {"rate": 1, "epoch": 0}, []
        self.samples = np.zeros((2, 3))

    def rate(self):
        return self.options["rate"] / len(self.samples) * self.samples.shape[0]

    def step(self, weights):
        self.traces.append(1)
        return weights + self.rate()


@pytest.mark.parametrize(
    "compiled",
    [
        lambda trainer: ag.jit(trainer.step),
        lambda trainer: ag.jit(lambda weights: trainer.step(weights)),
        lambda trainer: functools.partial(ag.jit(Trainer.step), trainer),
    ],
)
def test_a_trainer_that_keeps_its_weights_is_traced_once(compiled):
    trainer = Trainer()
    step = compiled(trainer)
    for _ in range(3):
        trainer.weights = step(trainer.weights)
        trainer.options["epoch"] += 1
        trainer.samples += 1
    assert (trainer.weights, len(trainer.traces)) == (3, 1)
    trainer.options["rate"] = 10
    assert step(trainer.weights) == 13


@dataclass
class Layers:
    items: list

    def first(self):
        return self.items[0] * SCALE


class Scaled:
    scale = 1

    def __mul__(self, x):
        return x * self.scale


@pytest.mark.parametrize(
    ("make", "read", "change"),
    [
        (lambda: deque([1]), lambda s: s[0], lambda s: s.appendleft(2)),
        (lambda: UserDict(a=1), lambda s: s["a"], lambda s: s.update(a=2)),
        (lambda: {0}, lambda s: len(s), lambda s: s.add(1)),
        (lambda: {"a": 1}.get, lambda s: s("a"), lambda s: s.__self__.update(a=2)),
        (Scaled, lambda s: s * 1, lambda s: setattr(s, "scale", 2)),
        (lambda: np.broadcast_to(np.ones(1), 2), lambda s: s[0], lambda s: s.base.fill(2)),
        (
            lambda: Layers([ag.ones(())]),
            lambda s: ag.tree.leaves(s)[0],
            lambda s: s.items.insert(0, ag.full((), 2.0)),
        ),
        (
            lambda: types.SimpleNamespace(w1=[ag.ones(())]),
            lambda s: getattr(s, f"w{len(s.__dict__)}")[0],
            lambda s: s.w1.insert(0, ag.full((), 2.0)),
        ),
    ],
)
def test_other_ways_to_hold_and_read_state(make, read, change):
    state = make()
    function = ag.jit(lambda x: x * read(state))
    assert function(ag.ones(1)) == 1
    change(state)
    assert function(ag.ones(1)) == 2


def test_a_global_that_a_method_of_an_argument_reads(monkeypatch):
    function, layers = ag.jit(lambda layers: layers.first()), Layers([ag.ones(1)])
    assert function(layers) == 1
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    assert function(layers) == 2


def test_replacing_a_dict_of_arrays_outside_is_refused_and_loses_nothing():
    model = types.SimpleNamespace(weights={"w": ag.ones(1)})

    def update(x):
        model.weights = ag.tree.map(lambda w: w - x, model.weights)

    with pytest.raises(TypeError, match="Return the new value"):
        ag.jit(update)(1.0)
    assert model.weights["w"].tolist() == [1]


def test_state_that_the_function_starts_by_itself_is_not_stale():
    totals = {}

    @ag.jit
    def accumulate(x):
        totals["sum"] = totals.get("sum", 0) + x
        return totals["sum"]

    assert accumulate(ag.ones(1)) == 1
    with pytest.raises(TypeError):
        accumulate(ag.ones(1))


def test_the_function_may_keep_a_constant_or_its_last_input():
    layer, traces = types.SimpleNamespace(table=None), []

    @ag.jit
    def call(x):
        traces.append(1)
        if layer.table is None:
            layer.table = ag.arange(2.0)
        layer.last = x
        return x + layer.table

    for step in range(5):
        assert call(ag.full(2, step)).tolist() == [step, step + 1]
    assert len(traces) == 2
    assert call(ag.ones(1)).tolist() == [1, 2]


def test_an_argument_that_is_assigned_to_and_has_another_name_is_refused():
    def replace(first, second):
        first["w"] = first["w"] + 1
        return second["w"]

    table, host = {"w": ag.zeros(1)}, np.zeros(1)
    with pytest.raises(TypeError, match="another name"):
        ag.jit(replace)(table, table)
    with pytest.raises(TypeError, match="another name"):
        ag.jit(lambda first: replace(first, table))(table)
    with pytest.raises(TypeError, match="overlaps"):
        ag.jit(lambda first: increase(first, host * 1))(host)
    assert table["w"].tolist() + host.tolist() == [0, 0]


def test_a_function_may_use_an_object_that_hides_its_attributes():
    kind = typing.TypeVar("kind")  # from Python 3.12, it has a dict but no __dict__
    assert ag.jit(lambda x: typing.cast(kind, x + 1))(ag.zeros(())).item() == 1
