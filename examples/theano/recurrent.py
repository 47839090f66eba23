"""A recurrent net learns whether a sequence has more ones than zeros. Run it with `anygpu run`."""

from typing import Any

import numpy as np
import theano
import theano.tensor as tt

STEPS, UNITS, BATCH = 15, 16, 100
generator = np.random.default_rng(0)
floats = theano.config.floatX


def weights(*shape: int) -> Any:
    return theano.shared(generator.normal(0, 0.2, shape).astype(floats))


def advance(bit: Any, state: Any) -> Any:
    return tt.tanh(tt.outer(2 * bit - 1, into) + state.dot(around))


bits = theano.shared(generator.integers(2, size=(STEPS, 20 * BATCH)).astype(floats))
into, around, out = parameters = weights(UNITS), weights(UNITS, UNITS), weights(UNITS)

x, batch, rate = tt.matrix("x"), tt.lscalar("batch"), tt.scalar("rate")
states, _ = theano.scan(advance, x, tt.zeros((x.shape[1], UNITS)))
probability, truth = tt.nnet.sigmoid(states[-1].dot(out)), x.mean(0) > 0.5
loss = tt.nnet.binary_crossentropy(probability, truth).mean()
train = theano.function(
    [batch, rate],
    tt.eq(probability > 0.5, truth).mean(),
    updates=[(each, each - rate * theano.grad(loss, each)) for each in parameters],
    givens={x: bits[:, batch * BATCH : (batch + 1) * BATCH]},
)

for epoch in range(30):
    accuracy = np.mean([train(i, 2 ** -(3 + epoch // 6)) for i in range(20)])
    print(f"epoch {epoch}: accuracy {accuracy:.3f}")
