"""What no recording can show: shared variables, randomness and compiling."""

import copy
import pickle

import anygpu as ag
import numpy as np
import pytest
from anygpu._programs import phases


@pytest.mark.sampled
def test_minibatches_compile_once_and_weights_stay_on_the_device(theano, monkeypatch):
    tt = theano.tensor
    data, total = theano.shared(np.arange(10, dtype="float32")), theano.shared(np.float32(0))
    x, i = tt.vector(), tt.lscalar()
    step = theano.function(
        [i], x.sum(), updates={total: total + x.mean()}, givens={x: data[i * 3 : (i + 1) * 3]}
    )
    assert step(0) == 3
    with monkeypatch.context() as patch:
        patch.setattr(phases, "trace", None)
        assert [step(1), step(2)] == [12, 21]
    assert step(3) == 9
    assert isinstance(total.container.storage[0], ag.Array)
    value = total.get_value()
    assert (type(value), value) == (np.ndarray, 21)
    data.set_value(np.ones(3, "float32"))
    assert step(0) == 3
    for copied in copy.deepcopy(total), pickle.loads(pickle.dumps(total)):
        assert copied.get_value() == 22


def test_a_pickled_convolution_runs(theano):
    x = theano.tensor.tensor4()
    x, y = pickle.loads(pickle.dumps((x, theano.tensor.nnet.conv2d(x, x))))
    assert y.eval({x: np.float32([[[[1, 2], [3, 4]]]])}).item() == 20


def test_random_streams(theano):
    def draws(seed):
        streams = theano.sandbox.rng_mrg.MRG_RandomStreams(seed)
        shares = np.tile([0.2, 0.8], (4000, 1))
        return theano.function(
            [],
            [
                streams.uniform((4000,), 1, 3),
                streams.normal((4000,), -1, 2),
                streams.binomial((4000,), 2, 0.3),
                streams.multinomial(pvals=shares)[:, 1],
                streams.random_integers((4000,), 1, 4),
                streams.choice((4000,), 3, p=[0.5, 0, 0.5]),
                streams.permutation(n=5),
            ],
        )

    first, again = draws(1), draws(1)
    values = first()
    np.testing.assert_allclose([x.mean() for x in values], [2, -1, 0.6, 0.8, 2.5, 1, 2], atol=0.08)
    np.testing.assert_array_equal(values[1], again()[1])
    assert (values[1] != first()[1]).all()


def test_dropout_in_a_scan_has_one_mask_for_both_passes(theano):
    streams, x = theano.tensor.shared_randomstreams.RandomStreams(0), theano.tensor.matrix()
    y, updates = theano.scan(lambda row: row * streams.binomial(row.shape, dtype="float32"), x)
    function = theano.function([x], [y, theano.grad(y.sum(), x)], updates=updates)
    values, slopes = function(np.ones((3, 64), "float32"))
    np.testing.assert_array_equal(values, slopes)
    assert (values[0] != values[1]).any()
    assert (values != function(np.ones((3, 64), "float32"))[0]).any()


def test_a_recurrence_and_its_gradient_are_one_plan(theano, monkeypatch):
    tt = theano.tensor
    x, w = tt.tensor3(), theano.shared(np.eye(2, dtype="float32"))
    h, _ = theano.scan(lambda now, before: tt.tanh(now + before.dot(w)), x, tt.zeros_like(x[0]))
    function = theano.function([x], theano.grad(h[-1].sum(), w))
    runs, run = [], phases.CompiledPhase.run
    monkeypatch.setattr(phases.CompiledPhase, "run", lambda *given: runs.append(1) or run(*given))
    assert function(np.ones((9, 3, 2), "float32")).shape == (2, 2)
    assert len(runs) == 1


def test_mistakes_name_their_cause(theano):
    x = theano.tensor.matrix()
    with pytest.raises(ValueError, match=r"2, 3"):
        x.dot(x).eval({x: np.ones((2, 3), "float32")})
    with pytest.raises(
        AttributeError, match=r"no theano\.tensor\.nnet\.h_softmax.*docs/theano\.md"
    ):
        theano.tensor.nnet.h_softmax()
