"""What no recording can show: shared variables, randomness and compiling."""

import copy
import importlib
import pickle

import anygpu as ag
import numpy as np
import pytest
from anygpu._partitioning import partitions
from theano_expressions import evaluated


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
        patch.setattr(partitions, "trace", None)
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
    runs, run = [], partitions.CompiledPartition.run
    monkeypatch.setattr(
        partitions.CompiledPartition, "run", lambda *given: runs.append(1) or run(*given)
    )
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


def test_a_failed_call_changes_no_shared_variable(theano):
    tt = theano.tensor
    table, calls = theano.shared(np.ones((3, 2), "float32")), theano.shared(0)
    ids = tt.lvector()
    updates = {table: tt.inc_subtensor(table[ids], 1), calls: calls + 1}
    step = theano.function([ids], [], updates=updates)
    with pytest.raises(IndexError, match=r"900 is out of range for size 3"):
        step([0, 900])
    step([1])
    assert (table.get_value()[:, 0].tolist(), calls.get_value()) == ([1, 2, 1], 1)


def test_a_parameter_of_one_row_keeps_its_shape(theano):
    x, bias = theano.tensor.matrix(), theano.shared(np.ones((1, 2), "float32"))
    step = theano.function([x], updates={bias: bias - theano.grad((x * bias).sum(), bias)})
    with pytest.raises(ValueError, match="broadcast"):
        step(np.ones((3, 2), "float32"))
    assert bias.get_value().tolist() == [[1, 1]]


# Theano's own gradients are NaN in these, or fail.
@pytest.mark.parametrize(
    ("line", "gradient"),
    [
        ("ifelse(s > 0, T.sqrt(s), s * 3)", 3),
        ("ifelse(s > 0, T.log(s), ifelse(s < -9, T.sqrt(s), s * s))", -4),
        ("ifelse(k < 3, v[k], v[0])", [1, 0, 0]),
        ("scan(lambda r: ifelse(r > 0, T.sqrt(r * 2), r), v)[0]", [1, 2, 1.5]),
        ("T.cumprod(zeros, 1)", [[1, 22, 0], [24, 0, 0]]),
        ("zeros[0].cumprod()", [[1, 22, 0], [0, 0, 0]]),
        ("-T.log(N.softmax(far)[rows, y])", [[-1, 0, 1], [2, -2, 0]]),
        ("N.binary_crossentropy(N.sigmoid(far)[:, 0], 1 - y)", [[-1, 0, 0], [2, 0, 0]]),
        ("T.log(T.exp(far[0]) + T.exp(far[1]))", [[0, 2, 3], [1, 0, 0]]),
    ],
)
def test_gradients_that_exist_are_finite(theano, line, gradient):
    np.testing.assert_allclose(evaluated(theano, f"grad {line}")[-1], gradient, atol=1e-6)


def test_a_stabilized_gradient_keeps_the_scripts_variables(theano):
    tt = theano.tensor
    x, other = tt.matrix(), tt.matrix()
    chances = tt.nnet.softmax(x)
    scaled = tt.log(chances) * 2
    cost, zeros = (scaled**2).sum(), np.zeros((1, 2), "float32")
    by_chances, by_scaled = theano.grad(cost, chances), theano.grad(cost, scaled)
    np.testing.assert_allclose(by_chances.eval({x: zeros}), np.full((1, 2), 16 * np.log(0.5)), 1e-6)
    replaced = theano.function([other], by_scaled, givens={scaled: other})
    assert replaced(zeros + 3).tolist() == [[6, 6]]


def test_the_branches_of_a_chain_of_ifelses_share_what_is_before_them(theano):
    x = y = theano.tensor.vector()
    for _ in range(24):
        y = theano.ifelse.ifelse(x[0] > 0, y + 1, y[::-1])
    assert theano.function([x], y, "FAST_COMPILE")([1, 2]).tolist() == [25, 26]


def test_changes_to_a_borrowed_array_are_seen(theano):
    host = np.ones(3, "float32")
    borrowed, copied = theano.shared(host, borrow=True), theano.shared(host)
    totals = theano.function([], [borrowed.sum(), copied.sum()])
    assert totals() == [3, 3]
    host[0] = 5
    assert totals() == [7, 3]
    copied.get_value(borrow=True)[1:] = 0
    copied.get_value()[0] = 9
    host[1] = 2
    del host
    assert totals() == [8, 1]
    assert all(isinstance(x.container.storage[0], ag.Array) for x in (borrowed, copied))


def test_only_a_minibatch_of_a_large_borrowed_array_goes_to_the_device(theano, capsys):
    host = np.zeros((2048, 1024), "float32")
    data, i = theano.shared(host, borrow=True), theano.tensor.lscalar()
    total = theano.function([i], data[i * 2 : (i + 1) * 2].sum() + data.shape[0].astype("float32"))
    assert total(1) == 2048
    host[3, 5] = 1
    assert (total(0), total(1)) == (2048, 2049)
    assert "borrowed" not in capsys.readouterr().err


def test_a_result_is_the_scripts_own(theano):
    x = theano.tensor.vector()
    function, given = theano.function([x], [x, x.shape]), np.ones(2, "float32")
    for result in function(given):
        result[0] = 7
    assert [each.tolist() for each in function(given)] == [[1, 1], [2]]


def test_random_integers_have_all_their_bits(theano):
    streams = theano.tensor.shared_randomstreams.RandomStreams(0)
    draws = [streams.random_integers((999,), 0, 2**40), streams.uniform((999,), dtype="float64")]
    integers, fractions = theano.function([], draws)()
    assert 0.4 < (integers % 2).mean() < 0.6
    assert integers.max() > 2**39
    assert (fractions != fractions.astype("float32")).mean() > 0.9


def test_seeding_again_repeats_the_draws(theano):
    streams = theano.tensor.shared_randomstreams.RandomStreams(3)
    draw = theano.function([], [streams.normal((9,)), streams.poisson((9,), 50)])
    first = draw()
    assert not np.array_equal(first[1], draw()[1])
    streams.seed()
    np.testing.assert_array_equal(first, draw())


@pytest.mark.parametrize("mode", ["NanGuardMode", "DebugMode"])
def test_modes_that_guard_against_nan(theano, mode):
    weight = theano.shared(np.float32([1]))
    negate = theano.function([], updates={weight: -weight})
    root = theano.function([], theano.tensor.sqrt(weight), mode)
    negate()
    with pytest.raises(AssertionError, match="NaN"), np.errstate(invalid="ignore"):
        root()
    negate()
    assert root() == 1


def test_an_op_of_the_script_is_not_taken_for_its_namesake(theano):
    class Dot(theano.Op):
        itypes = otypes = (theano.tensor.fvector,)

        def perform(self, node, inputs, outputs):
            outputs[0][0] = inputs[0] + 1

    x = theano.tensor.vector()
    assert Dot()(x).eval({x: [1]}) == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("n // n", "division by zero"),
        ("T.alloc(one_row, i + 1, 3)", "shape"),
        ("N.conv2d_transpose(flat, flat[:, :, :2, :2], (1, 1, 5, 5))", "needs an input of shape"),
    ],
)
def test_mistakes_that_theano_without_a_compiler_lets_pass(theano, line, message):
    with pytest.raises(ValueError, match=message):
        evaluated(theano, line)


@pytest.mark.parametrize("name", ["nlinalg.matrix_inverse", "nlinalg.det", "slinalg.cholesky"])
def test_linear_algebra_that_theano_would_cut_off_to_integers(theano, name):
    with pytest.raises(TypeError, match="cast the matrix to floats"):
        evaluated(theano, f"T.{name}(square.astype('int32'))")


def test_a_parameter_has_a_default(theano):
    x, rate = theano.tensor.scalars("x", "rate")
    scaled = theano.function([x, theano.Param(rate, 0.5, name="by")], x * rate)
    assert [scaled(4), scaled(4, by=2)] == [2, 8]


def test_a_graphs_inputs_come_in_theanos_order(theano):
    x, y, z = theano.tensor.vectors("xyz")
    assert theano.gof.graph.inputs([x * y + z]) == [x, y, z]
    assert theano.gof.graph.inputs(iter([x, y * z])) == [y, z, x]


def test_a_default_update_may_have_sizes_that_are_known(theano):
    """Lasagne's batch norm keeps its running mean so."""
    mean = theano.shared(np.zeros(3))
    alias = theano.clone(mean, share_inputs=False)
    alias.default_update = alias + theano.tensor.constant(np.ones((2, 3))).sum(0)
    theano.function([], 0 * alias)()
    assert mean.get_value().tolist() == [2, 2, 2]


def test_an_input_with_an_update_keeps_its_value_and_a_default_returns(theano):
    x, rate, total = theano.tensor.scalars("x", "rate", "total")
    inputs = [x, theano.In(rate, value=2), theano.In(total, value=0, update=total + x * rate)]
    add = theano.function(inputs, total)
    assert [add(1), add(1, 10), add(1), add[total], add["rate"]] == [0, 2, 12, 14, 2]


def test_test_values(theano, request):
    tt = theano.tensor
    theano.config.compute_test_value = "raise"
    request.addfinalizer(lambda: setattr(theano.config, "compute_test_value", "off"))
    x = tt.matrix()
    x.tag.test_value = np.ones((2, 3), "float32")
    sums, _ = theano.scan(lambda row, total: row + total, tt.nnet.softmax(x), tt.zeros(3))
    np.testing.assert_allclose(sums[-1].tag.test_value, [2 / 3] * 3)
    np.testing.assert_allclose(theano.function([x], sums[-1])([[0, 0, 0]]), [1 / 3] * 3)
    with pytest.raises(ValueError):
        tt.dot(x, x)
    with pytest.raises(ValueError, match=r"test.value"):
        tt.vector() * 2


def test_an_argument_that_decides_ifelses_leaves_one_plan(theano, traces):
    tt, ifelse = theano.tensor, importlib.import_module("anygpu.theano.ifelse").ifelse
    x, phase = tt.matrix(), tt.bscalar()
    y = ifelse(phase, tt.dot(x, x), x + 1)
    total = ifelse(phase, 3 * y, tt.dot(y, y)).sum()
    function = theano.function([x, phase], [total, theano.grad(total, x)[0, 0]])
    assert [function([[2]], each) for each in (1, 0, 5)] == [[12, 12], [9, 6], [12, 12]]
    assert len(traces) == 2


def test_unbroadcast_leaves_a_shared_variable_as_it_is(theano):
    state = theano.shared(np.zeros((1, 2)))
    assert theano.tensor.unbroadcast(state, 0, 1) is state


@pytest.mark.parametrize("row", [[0, 6, 12, 12], [0, 0, 4, 8, 12, 12], [0, 0, 3, 6, 9, 12, 12, 12]])
def test_bilinear_upsampling_has_theanos_offsets(theano, row):
    upsample = theano.tensor.nnet.abstract_conv.bilinear_upsampling
    [[image]] = upsample(np.float32([[[[0, 12], [24, 0]]]]), len(row) // 2).eval()
    np.testing.assert_allclose([image[0], image[:, 0] / 2], [row, row], atol=1e-5)
