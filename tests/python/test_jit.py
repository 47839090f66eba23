import gc
from dataclasses import dataclass

import anygpu as ag
import numpy as np
import pytest
from drawing import check, normal

pytestmark = pytest.mark.sampled


@dataclass(frozen=True)
class State:
    weights: object
    name: str


def test_it_traces_once_for_each_signature():
    traces = []

    @ag.jit
    def step(state, rate, *, times):
        traces.append(times)
        return State(state.weights * rate * times, state.name), state.weights, None

    for rate in (0.5, 0.25):
        state, old, _ = step(State(ag.ones(2, ag.float16), "mine"), rate, times=4)
        check(state.weights, [4 * rate] * 2, "float16")
        assert (state.name, old.tolist()) == ("mine", [1, 1])
    step(State(ag.ones(3), "mine"), 0.5, times=4)
    step(State(ag.ones(3), "mine"), 0.5, times=5)
    assert traces == [4, 4, 5]


def test_static_floats_and_float64():
    halve = ag.jit(lambda x, rate: x * rate if rate > 0 else x, static_argnames="rate")
    assert (halve(1.0, 0.5), halve(1.0, rate=-1.0)) == (0.5, 1)
    assert ag.jit(ag.multiply)(ag.ones((), ag.float64), 0.1).item() == 0.1


def test_odd_results():
    outside = ag.arange(2.0) + 1
    results = ag.jit(lambda x, empty: (x, x, empty, outside, x + outside, ag.ones(1)))(
        ag.ones(2), ag.ones(0)
    )
    assert [each.tolist() for each in results] == [[1, 1], [1, 1], [], [1, 2], [2, 3], [1]]


def test_an_assignment_reaches_the_argument():
    @ag.jit
    def increase(x):
        x[0] += 1

    x = ag.zeros((2, 2))
    increase(x[1])
    increase(x[1])
    assert x.tolist() == [[0, 0], [2, 0]]


def test_precision_is_the_users_choice(rng):
    x = normal(rng, 16, 16).astype(float)
    error = abs(ag.jit(ag.matmul, precision="bf16")(x, x) - x @ x).max()
    assert 1e-4 < error < 0.2


def test_loops_and_branches_on_the_device():
    def collatz(state):
        n, steps = state
        return ag.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), steps + 1

    @ag.jit
    def lengths(starts):
        return ag.scan(
            lambda _, n: (None, ag.while_loop(lambda s: s[0] > 1, collatz, (n, 0))[1]), None, starts
        )[1]

    assert lengths(ag.asarray([1, 6, 27])).tolist() == [0, 8, 111]


def test_a_result_of_a_loop_that_is_sliced_away():
    def second(x):
        carries, _ = ag.scan(lambda c, _: ((c[0] + 1, c[1] * 2), None), (x, x), length=2)
        return ag.concat(carries)[2:]

    assert ag.jit(second)(ag.ones(2)).tolist() == [4, 4]


def test_scan_outside_jit():
    def step(total, x):
        return ag.cond(x > 1.5, lambda: total + x * 2, lambda: total - 1), {"before": total}

    last, stacked = ag.scan(step, 0.0, ag.arange(4.0), reverse=True)
    assert (last, stacked["before"].tolist()) == (8, [9, 10, 6, 0])
    assert ag.scan(lambda c, _: (c * 2, None), 1, length=10)[0] == 1024


def test_random_numbers_come_from_a_key():
    generator = ag.random.default_rng(1)
    draw = ag.jit(lambda key: ag.random.Generator.from_key(key).normal(size=4))
    key = generator.key()
    check(draw(key), ag.random.Generator.from_key(key).normal(size=4))
    assert np.all(draw(key).numpy() != draw(generator.key()).numpy())


def test_a_dropped_function_frees_what_it_captured():
    class Model:
        def __init__(self):
            self.table = ag.asarray(np.ones(1 << 20, "float32"))
            self.call = ag.jit(lambda x: x + self.table[0])

    gc.collect()
    before = ag.default_device().bytes_in_use
    assert Model().call(1.0) == 2
    gc.collect()
    assert ag.default_device().bytes_in_use < before + (1 << 20)


def test_what_cannot_be_traced_is_refused():
    outside = ag.zeros(2)
    for function, text in [
        (lambda x: x if x[0] else -x, "use cond or where"),
        (lambda x: x[x > 0], "has no value"),
        (lambda x: outside.__setitem__(0, x[0]), "array from outside"),
        (lambda x: ag.random.randn(2), "from_key"),
        (lambda x: ag.scan(lambda c, _: ([c], None), 0, x), "structure"),
    ]:
        with pytest.raises(TypeError, match=text):
            ag.jit(function)(ag.ones(2))
    assert outside.tolist() == [0, 0]
