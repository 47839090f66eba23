"""Random array programs, which NumPy and anygpu both run.

A program is a list of steps. Each takes the library and the list of variables, and adds one to it
or assigns to one. NumPy may run it on complex numbers, whose imaginary parts hold a derivative.
"""

import numpy as np

MAX_ELEMENTS = 600


def fresh(xp, x):
    """NumPy keeps its operands' memory order, which would decide whether a reshape is a view."""
    return np.array(x, order="C") if xp is np else x


def on_device(xp, indices):
    """Indices whose values the host of anygpu does not know."""
    return indices if xp is np else xp.asarray(indices) // 1


def draw_slices(rng, shape):
    key = []
    for size in shape:
        start = int(rng.integers(size))
        step = int(rng.choice([1, 1, 1, 2, -1, -2]))
        stop = int(rng.integers(start, size)) + 1 if step > 0 else None
        key.append(slice(None) if rng.random() < 0.35 else slice(start, stop, step))
    return tuple(key)


def draw_advanced_key(rng, shape, repeats):
    """A function of the library, so that the indices can be on the host or on the device."""
    key, axis = list(draw_slices(rng, shape)), rng.integers(len(shape))
    count = int(rng.integers(shape[axis])) + 1
    indices = rng.choice(shape[axis], count, repeats) - shape[axis] * rng.integers(2, size=count)
    place = on_device if rng.random() < 0.5 else lambda xp, x: x
    return lambda xp: (*key[:axis], place(xp, indices), *key[axis + 1 :])


def draw_reshape(rng, size):
    shape = []
    for _ in range(rng.integers(3)):
        shape.append(int(rng.choice([n for n in range(1, size + 1) if size % n == 0])))
        size //= shape[-1]
    return (*shape, size)


def fitted(xp, x, shape):
    """The elements of x, repeated or cut to another shape."""
    size = int(np.prod(shape))
    return fresh(xp, xp.tile(xp.reshape(x, (-1,)), -(-size // x.size))[:size].reshape(shape).copy())


def view_step(rng, x):
    key, order = draw_slices(rng, x.shape), tuple(int(a) for a in rng.permutation(x.ndim))
    shape, row = draw_reshape(rng, x.size), int(rng.integers(len(x)))
    return rng.choice(
        [
            lambda xp, a, b: a[key],
            lambda xp, a, b: a[key],
            lambda xp, a, b: a.transpose(order),
            lambda xp, a, b: a.reshape(shape),
            lambda xp, a, b: a.reshape(shape),
            lambda xp, a, b: a.ravel(),
            lambda xp, a, b: a[row, ..., None],
        ]
    )


def computing_step(rng, x):
    axis, key = int(rng.integers(x.ndim)), draw_advanced_key(rng, x.shape, True)
    along = rng.integers(x.shape[axis], size=x.shape)
    shift, width = int(rng.integers(-3, 4)), int(rng.integers(3))
    function = rng.choice(
        [
            lambda xp, a, b: a * 0.5 + fitted(xp, b, a.shape),
            lambda xp, a, b: xp.sin(a) * xp.sin(fitted(xp, b, a.shape)),
            lambda xp, a, b: xp.where(xp.real(a) > 0.1234, a, fitted(xp, b, a.shape)),
            lambda xp, a, b: xp.sort(a, axis),
            lambda xp, a, b: xp.concat([a, xp.sort(a, axis)], axis=axis),
            lambda xp, a, b: xp.concat([fitted(xp, b, a.shape), a], axis=axis),
            lambda xp, a, b: xp.cumsum(a, axis) / a.shape[axis],
            lambda xp, a, b: xp.mean(a, axis, keepdims=True),
            lambda xp, a, b: xp.max(a, axis, keepdims=True),
            lambda xp, a, b: a[key(xp)],
            lambda xp, a, b: xp.take_along_axis(a, on_device(xp, along), axis),
            lambda xp, a, b: xp.roll(a, shift, axis),
            lambda xp, a, b: xp.pad(a, width),
            lambda xp, a, b: xp.sin(a @ xp.sin(fitted(xp, b, (a.shape[-1], 3)))),
            lambda xp, a, b: xp.broadcast_to(a[..., :1], a.shape).copy(),
        ]
    )
    return lambda xp, a, b: fresh(xp, function(xp, a, b))


def assigning_step(rng, x):
    basic = draw_slices(rng, x.shape)
    distinct, repeated = (draw_advanced_key(rng, x.shape, repeats) for repeats in (False, True))

    def to_slices(xp, a, b):
        a[basic] = fitted(xp, b, a[basic].shape)

    def in_place(xp, a, b):
        a[basic] *= 0.5

    def to_indices(xp, a, b):
        a[distinct(xp)] = fitted(xp, b, x[distinct(np)].shape)

    def under_mask(xp, a, b):
        a[xp.real(a) > 0.4321] = -0.25

    def accumulating(xp, a, b):
        values = fitted(xp, b, x[repeated(np)].shape) / 4
        (np.add.at if xp is np else type(a).add_at)(a, repeated(xp), values)

    return rng.choice([to_slices, in_place, to_indices, to_indices, under_mask, accumulating])


def scan_step(rng, x, depth):
    rows = x.reshape(len(x), -1)
    body = draw_program(rng, [rows[0], rows[0], x], depth + 1, read_only=3)
    reverse, stacks = rng.random(2) < 0.5

    def step(xp, a, b):
        def advance(carry, row):
            last = run(body, xp, [carry, row, a])[-1]
            return xp.sin(fitted(xp, last, carry.shape) + row), last

        sequence = fitted(xp, a, rows.shape)
        carry = fitted(xp, b, rows.shape[1:])
        if xp is not np:
            return xp.scan(advance, carry, sequence, reverse=bool(reverse))[int(stacks)]
        outputs = [None] * len(rows)
        for i in range(len(rows))[:: -1 if reverse else 1]:
            carry, outputs[i] = advance(carry, sequence[i])
        return fresh(np, np.stack(outputs) if stacks else carry)

    return step


def draw_program(rng, examples, depth=0, read_only=0):
    """It never assigns to the first `read_only` variables, or to their views."""
    variables, program = [x.copy() for x in examples], []
    for _ in range(rng.integers(2, 5 if depth else 12)):
        first, second = (int(len(variables) * rng.random() ** 0.5) for _ in range(2))
        x, kind = variables[first], rng.random()
        is_fixed = any(np.may_share_memory(x, each) for each in variables[:read_only])
        if kind < 0.3:
            step = view_step(rng, x)
        elif kind < 0.55 and not is_fixed:
            step = assigning_step(rng, x)
        elif kind > 0.93 and depth < 2:
            step = scan_step(rng, x, depth)
        else:
            step = computing_step(rng, x)
        result = step(np, x, variables[second])
        if result is None or (result.size <= MAX_ELEMENTS and result.ndim <= 5):
            program.append((step, first, second))
            variables += [] if result is None else [result]
    return program


def run(program, xp, arguments):
    variables = list(arguments)
    for step, first, second in program:
        result = step(xp, variables[first], variables[second])
        variables += [] if result is None else [result]
    return variables
