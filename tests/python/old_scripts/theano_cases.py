"""Graphs of Theano. Each case gives its values and their gradient."""

import numpy as np
from recording import numbers, record

ROWS, CLASSES = numbers(4, 6), np.array([2, 0, 5, 2], "int32")
IMAGES = numbers(2, 4, 7, 6)
UNARY = "abs_ sgn sqr inv exp exp2 expm1 sin cos tan arcsin arctan sinh cosh tanh erf floor ceil"


def graphs(theano, x, n, i, images):
    """x is a matrix, n has a class for each row, and i is 1."""
    tt, scan = theano.tensor, theano.scan
    nnet, pool, square = tt.nnet, tt.signal.pool.pool_2d, x[:, :4]
    conv = nnet.abstract_conv
    filters, rows = tt.as_tensor_variable(numbers(6, 4, 3, 2)), tt.arange(n.shape[0])

    def ends_early(y):
        return y * 2, theano.scan_module.until(abs(y).max() > 3)

    return {
        "unary": lambda: [getattr(tt, name)(x) for name in UNARY.split()],
        "operators": lambda: [
            1 - x * 2,
            (x + 2) ** x,
            x // 0.3,
            x % 0.3,
            n / 2,
            (n - 3) // 2,
            x * n[:, None],
            tt.clip(x, -0.2, 0.5),
            tt.maximum(x, 0),
            tt.round(x * 3, "half_away_from_zero"),
        ],
        "logic": lambda: [
            (x > 0) & (x < 0.5),
            tt.neq(n, 2),
            tt.switch(x > 0, x, n[0]),
            ~n,
            tt.cast(x * 9, "int8"),
        ],
        "reductions": lambda: [
            x.sum(),
            x.mean(0),
            x.max(1),
            x.min(),
            x.prod(1),
            x.var(1),
            x.norm(2),
            tt.argmax(x, 1),
            tt.argmin(x),
            (x > 0).any(0),
            (x > 0).sum(),
            tt.cumsum(x, 1),
            tt.sort(x),
            tt.argsort(x, 0),
        ],
        "shapes": lambda: [
            x.shape,
            x.reshape((n.shape[0], 2, -1)),
            x.dimshuffle(1, "x", 0),
            images.flatten(2),
            tt.zeros((i + 1, 2)),
            tt.alloc(x[0], 2, 6),
            tt.eye(i + 2),
            tt.tile(x, (1, 2)),
            tt.repeat(x, 2, 0),
            tt.repeat(n, n, 0),
            tt.concatenate([x, -x], 1),
            tt.stack([x, x], 1),
            tt.diag(square),
            tt.roll(x, 1, 1),
            tt.unbroadcast(x.dimshuffle("x", 0, 1), 0),
        ],
        "products": lambda: [
            tt.dot(x, x.T),
            tt.dot(x[0], x[1]),
            tt.dot(x, x[0]),
            tt.outer(x[0], x[1]),
            tt.tensordot(images, x, [[3], [1]]),
            tt.batched_dot(images[0], x),
            tt.nlinalg.matrix_inverse(square),
            tt.nlinalg.det(square),
        ],
        "slices": lambda: [
            x[i],
            x[:, i * 2 : (i + 1) * 2],
            x[i:, ::-2],
            x[: n.shape[0] // 2],
            x[3 * i : 9 * i],
            x[-i::-1, i],
            x[n[1]],
        ],
        "gathers": lambda: [
            x[rows, n],
            x.T[n],
            x[1:, n],
            x[(x > 0.3).nonzero()],
            x[x > 0],
            tt.extra_ops.to_one_hot(n, 6),
        ],
        "changes": lambda: [
            tt.set_subtensor(x[i], 2),
            tt.inc_subtensor(x[i : i + 2, 1:], x[0, :5]),
            tt.inc_subtensor(x.T[n], square),
            tt.set_subtensor(x[rows, n], x[:, 0] * 3),
        ],
        "nnet": lambda: [
            nnet.softmax(x[0]),
            tt.log(nnet.softmax(x * 300)) / 300,
            nnet.relu(x, 0.1),
            nnet.elu(x),
            nnet.softplus(x),
            nnet.hard_sigmoid(x * 4),
            nnet.binary_crossentropy(nnet.sigmoid(x * 200), x > 0.1) / 200,
            nnet.categorical_crossentropy(nnet.softmax(x), n),
        ],
        "convolutions": lambda: (
            [
                nnet.conv2d(images, filters, border_mode=mode, subsample=(2, 1))
                for mode in ("valid", "full", "half", (1, 2))
            ]
            + [
                nnet.conv2d(
                    images, filters[:, :2], filter_flip=False, filter_dilation=(2, 1), num_groups=2
                ),
                nnet.conv2d(images, images[:, :, :3, :3]),
            ]
        ),
        "transposed": lambda: [
            nnet.conv2d_transpose(
                images, numbers(4, 2, 3, 3), (None, 2, 16, 13), input_dilation=(2, 2)
            )
        ],
        "abstract convolutions": lambda: [
            conv.AbstractConv2d(border_mode="half", subsample=(2, 1))(images, filters),
            conv.AbstractConv2d_gradInputs(subsample=(2, 2))(numbers(4, 2, 3, 3), images, (15, 14)),
            conv.AbstractConv2d_gradWeights(filter_flip=False, subsample=(2, 1), num_groups=2)(
                images, images[:, :, :3, :4], (3, 3)
            ),
            conv.AbstractConv3d_gradInputs(border_mode=1)(
                numbers(1, 2, 3, 3, 3), images.dimshuffle(0, "x", 1, 2, 3), (4, 7, 6)
            ),
            conv.conv2d_grad_wrt_inputs(images, numbers(4, 2, 3, 3), (None, 2, 9, 8)),
            conv.conv2d_grad_wrt_weights(images, images[:, :3], (3, 4, 3, 3), border_mode="half"),
            nnet.separable_conv2d(images, numbers(8, 1, 3, 2), numbers(3, 8, 1, 1), 4),
        ],
        "pooling": lambda: (
            [
                pool(images, (3, 2), border, stride, mode=mode)
                for border in (True, False)
                for stride in (None, (2, 3))
                for mode in ("max", "sum", "average_exc_pad")
            ]
            + [pool(images, (3, 3), True, (2, 2), (1, 1), "average_inc_pad"), pool(x, (2, 2), True)]
        ),
        "recurrence": lambda: scan(
            lambda row, h, w: [tt.tanh(row[:4] + h.dot(w)), h.sum()],
            x,
            [tt.zeros_like(x[0, :4]), None],
            square,
        )[0],
        "taps": lambda: [
            scan(
                lambda a, b: tt.sin(a) * b + 0.5,
                outputs_info={"initial": x[:3], "taps": [-3, -1]},
                n_steps=i + 4,
            )[0],
            scan(lambda a, b: a * b, {"input": x, "taps": [0, 2]}, go_backwards=True)[0],
        ],
        "last steps": lambda: [
            scan(lambda k, h: tt.tanh(h + x[:, k]), n, x[:, 0])[0][-1],
            theano.reduce(lambda a, b: a * b, x, tt.ones_like(x[0]))[0],
        ],
        "until": lambda: [scan(ends_early, outputs_info=x[0], n_steps=9)[0]],
        "growing slices": lambda: [theano.map(lambda k: x[:, : k + 1].sum(), n)[0]],
        "ifelse": lambda: [
            theano.ifelse.ifelse(i > 0, x[:1], x),
            theano.ifelse.ifelse(x[0, 0] > 2, x.sum(), x.max()),
        ],
        "second gradients": lambda: [
            theano.grad(tt.tanh(pool(nnet.conv2d(images, filters), (2, 2), True)).sum(), images)
        ],
        "on the host": lambda: [tt.gammaln(x + 2) * 2],
    }


def run(theano, name):
    tt = theano.tensor
    inputs = [tt.fmatrix(), tt.ivector(), tt.lscalar(), tt.ftensor4()]
    cases = graphs(theano, *inputs)
    if name is None:
        return list(cases)
    results = cases[name]()
    total = sum(tt.sin(y + 1).sum() for y in results if y.dtype.startswith("float"))
    slopes = theano.grad(total, inputs[::3], disconnected_inputs="ignore")
    return theano.function(inputs, [*results, *slopes], on_unused_input="ignore")(
        ROWS, CLASSES, 1, IMAGES
    )


if __name__ == "__main__":
    import theano.ifelse
    import theano.tensor.signal.pool

    theano.config.floatX = "float32"
    record({name: name for name in run(theano, None)}, lambda name: run(theano, name), __file__)
