"""Large arrays are updated in their own memory, unless something still needs the old values."""

import os
import textwrap
import threading

import anygpu as ag
import numpy as np
import pytest
from drawing import check, run_python

SHAPE = 320, 256  # above the size from which arrays are updated in place
MIB = 1 << 20


def run(code, **settings):
    start = "import anygpu as ag, numpy as np, os, signal, threading, time\n"
    return run_python("-c", start + textwrap.dedent(code), env=os.environ | settings)


def draw_key(rng):
    row, column = (int(rng.integers(size - 8)) for size in SHAPE)
    rows = rng.permutation(SHAPE[0])[:3]
    keys = [
        row,
        (row, column),
        (slice(None), column),
        (slice(row, row + 8, 3), slice(column, None)),
        slice(row + 5, row, -2),
        slice(1, None),
        rows,
        (rows, slice(column, column + 4)),
        (slice(row, row + 2), np.array([column, column + 2])),
        (rows, np.array([column, 0, column])),
    ]
    return keys[rng.integers(len(keys))]


def add_to_part(x, key, amount):
    x[key] += amount


def swap_rows(x, y):
    first = x[0].copy()
    x[0] = y[9]
    y[9] = first
    return x


def update_both(x, y):
    old = x.copy()
    x[...] = y[::-1]
    y -= old
    return old


@pytest.mark.sampled
def test_random_assignments_agree_with_numpy(cases):
    compiled = {each: ag.jit(each) for each in (swap_rows, update_both)}
    for rng in cases:
        theirs = [rng.integers(-9, 9, SHAPE).astype("float32") for _ in range(2)]
        ours = list(map(ag.asarray, theirs))
        kept = []  # old values, some of them not yet computed
        for _ in range(12):
            i, key, amount = int(rng.integers(2)), draw_key(rng), float(rng.integers(1, 9))
            match rng.integers(9):
                case 0:
                    ours[i][key] = theirs[i][key] = amount
                case 1:
                    add_to_part(ours[i], key, amount)
                    add_to_part(theirs[i], key, amount)
                case 2:
                    ours[i][3], theirs[i][3] = ours[i][7], theirs[i][7]
                case 3:
                    ours[i].T.add_at(np.array([5, 1, 5]), amount)
                    np.add.at(theirs[i].T, np.array([5, 1, 5]), amount)
                case 4:
                    kept.append((ours[i].copy(), theirs[i].copy()))
                case 5:
                    kept.append((ours[i][key] * 2, theirs[i][key] * 2))
                case 6:
                    ours[i], theirs[i] = ours[i] - ours[1 - i], theirs[i] - theirs[1 - i]
                    ag.eval(ours[i])
                case 7:
                    compiled[swap_rows](ours[i], ours[1 - i])
                    swap_rows(theirs[i], theirs[1 - i])
                case 8:
                    kept.append((compiled[update_both](*ours), update_both(*theirs)))
        for pair in [*zip(ours, theirs, strict=True), *kept]:
            check(*pair)


@pytest.mark.sampled
def test_chains_of_assignments_in_one_plan_and_their_gradient(rng):
    def function(x, row):
        y = x * 1
        y[4] = row
        before = y[:6].sum(0)
        y[5, ::2] = y[4, 1::2] * 2
        y[4] = 0
        return (y * y).sum() + before.sum()

    x, row = rng.integers(-3, 3, SHAPE).astype("float32"), np.arange(256, dtype="float32")
    value, (of_x, of_row) = ag.jit(ag.value_and_grad(function, (0, 1)))(x, row)
    check(value, function(x.astype("float64"), row), "float32")
    wanted = 2 * x + (np.arange(320) < 6)[:, None]
    wanted[4], wanted[5, ::2] = 0, 1
    check(of_x, wanted, "float32")
    check(of_row, 1 + 8 * row * (np.arange(256) % 2), "float32")


def test_a_pullback_keeps_the_values_that_it_needs():
    x = ag.asarray(np.full(SHAPE, 3, "float32"))
    _, pullback = ag.vjp(lambda y: (y * y).sum(), x)
    x[7] = 0
    x += 1
    ag.eval(x)
    check(pullback(1.0)[0], np.full(SHAPE, 6, "float32"))


def test_an_assigned_argument_that_is_returned_is_the_same_array():
    x, y = ag.zeros(SHAPE), ag.ones(SHAPE)
    ag.jit(swap_rows)(x, y)[1] = 5
    assert x[:3, 0].tolist() == [1, 5, 0]


# Each would fail if it needed the 64 MiB array twice.
WITHIN_ITS_MEMORY = {
    "a row": "x[i] = 2",
    "a row from another": "x[i] = x[0] + 1",
    "a column": "x[:, i] += 1",
    "rows by index": "x[ag.asarray([i, 9])] = 2",
    "add_at": "x.add_at(ag.asarray([i, i]), 0.5)",
    "all of it": "x += 1",
    "a new array": "x = x * 0 + 2",
    "update_slice": "x = ag.update_slice(x, ag.full((1, 4096), 2.0), (i, 0))",
    "a traced row": "write(x, ag.asarray(i))",
    "a traced slice": "write_slice(x, ag.asarray(i))",
    "a compiled update": "x = increase(x)",
    "a compiled swap": "swap(x, ag.asarray(i))",
    "a ring buffer": "push(x, ag.asarray(i))",
}


@pytest.mark.parametrize("name", WITHIN_ITS_MEMORY)
def test_an_assignment_needs_no_second_copy(name):
    code = f"""
        write = ag.jit(lambda x, i: x.__setitem__(i, 2))
        increase = ag.jit(lambda x: x.__iadd__(1))

        @ag.jit
        def write_slice(x, i):
            x[...] = ag.update_slice(x, ag.full((1, 4096), 2.0), (i, 0))

        @ag.jit
        def swap(x, i):
            first, second = x[i] + 1, x[i + 1] + 1
            x[i], x[i + 1] = second, first

        @ag.jit
        def push(x, i):
            old = x[i]
            x[i] = 2
            return old - x[i + 1]

        x = ag.ones((4096, 4096))
        ag.eval(x)
        for i in range(1, 8):
            {WITHIN_ITS_MEMORY[name]}
            ag.eval(x)
        print(x[7, 7].item() > 1)
    """
    assert run(code, ANYGPU_MEMORY_LIMIT="100M") == "True\n"


def test_an_array_that_is_still_needed_is_copied_and_counts_towards_the_limit():
    code = """
        x = ag.ones((4096, 4096))
        ag.eval(x)
        old = x.copy()
        try:
            ag.jit(lambda x: x.__iadd__(1))(x)
        except MemoryError as error:
            print(error, x[0, 0], old[0, 0])
    """
    assert "the limit is 100 MiB. Try a smaller batch 1.0 1.0" in run(
        code, ANYGPU_MEMORY_LIMIT="100M"
    )


def test_keras_holds_its_weights_and_optimizer_state_once():
    code = """
        import anygpu.keras, keras
        layers = [keras.layers.Dense(1024, kernel_initializer="zeros") for _ in range(16)]
        model = keras.Sequential([keras.Input((1024,)), *layers])
        model.compile("adam", "mse")
        before = layers[-1].bias.value
        model.fit(np.ones((8, 1024)), np.ones((8, 1024)), batch_size=2, verbose=0)
        print(before.numpy().max(), layers[-1].bias.numpy().min() > 0)
    """
    assert run(code, ANYGPU_MEMORY_LIMIT="250M") == "0.0 True\n"  # the state has 192 MiB


def test_a_row_is_written_without_a_pass_over_the_array():
    code = """
        x = ag.ones((1024, 1024))
        ag.eval(x)
        os.environ["ANYGPU_DEBUG"] = "plan"
        x[700] = 3
        ag.jit(lambda x, i: x.__setitem__(i, x[5]))(x, ag.asarray(9))
    """
    kernels = [line for line in run(code).splitlines() if "->" in line]
    assert sum("1024 values" in line for line in kernels) == 2
    assert not [line for line in kernels if "1048576" in line and "scatter" not in line]


def test_ctrl_c_leaves_a_step_whole():
    code = """
        @ag.jit
        def step(first, x, last, counts):
            first += 1
            counts["calls"] = counts["calls"] + 1
            y = ag.scan(lambda c, _: (ag.sin(c @ c) + first[0], None), x, length=60)[0]
            last += ag.isfinite(y[0, 0])

        first, last, x = ag.zeros(3), ag.zeros(3), ag.ones((256, 256))
        counts = {"calls": ag.zeros(())}
        threading.Timer(2, signal.raise_signal, [signal.SIGINT]).start()
        try:
            while True:
                step(first, x, last, counts)
        except KeyboardInterrupt:
            print(first[0].item() == last[0].item() == counts["calls"].item())
    """
    assert run(code) == "True\n"


def test_a_step_on_a_copy_keeps_another_threads_assignment():
    @ag.jit
    def step(state, x):
        state[0] += ag.isfinite(ag.scan(lambda c, _: (ag.sin(c @ c), None), x, length=200)[0][0, 0])

    state, x = ag.zeros(9), ag.ones((256, 256))
    step(state, x)
    old = state.copy()
    writer = threading.Timer(0.01, state.__setitem__, (5, 42))
    writer.start()
    step(state, x)
    writer.join()
    assert (old[0], state[0], state[5]) == (1, 2, 42)


def test_a_keras_tensor_that_was_taken_during_a_step_keeps_its_value():
    code = """
        import anygpu.keras, keras
        model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        bias, seen = model.layers[0].bias, []

        def train():
            for _ in range(20):
                model.train_on_batch(np.ones((2, 4)), np.full((2, 1), 9))

        trainer = threading.Thread(target=train)
        trainer.start()
        while trainer.is_alive():
            tensor = bias.value
            seen.append((tensor, float(tensor[0])))
            time.sleep(0.001)
        print(all(float(tensor[0]) == value for tensor, value in seen))
    """
    assert run(code) == "True\n"


def test_a_step_that_fails_on_the_host_changes_nothing():
    @ag.jit
    def step(count, matrix):
        count += 1
        return ag.linalg.cholesky(matrix * count[0])

    count = ag.zeros(3)
    step(count, ag.eye(2))
    with pytest.raises(ag.linalg.LinAlgError):
        step(count, -ag.eye(2))
    check(count, np.ones(3, "float32"))


def test_update_slice(rng):
    x, part = rng.normal(size=(5, 6)), rng.normal(size=(2, 3))
    wanted = x.copy()
    wanted[3:, 1:4] = part
    traced = ag.jit(ag.update_slice)
    check(ag.update_slice(x, part, (3, 1)), wanted)
    check(traced(x, part, ag.asarray([3, 1])), wanted)
    of_x, of_part = ag.grad(lambda *both: (ag.update_slice(*both, (3, 1)) * x).sum(), (0, 1))(
        x, part
    )
    check(of_x, np.where(wanted == x, x, 0))
    check(of_part, x[3:, 1:4])
    with pytest.raises(IndexError, match="update_slice: index 5 is out of range for size 5"):
        ag.update_slice(x, part, (4, 0))
    with pytest.raises(IndexError, match="update_slice: index -1 is out of range for size 6"):
        traced(x, part, ag.asarray([0, -1])).numpy()
    with pytest.raises(ag.Error, match="2 starts"):
        ag.update_slice(x, part, (0,))
