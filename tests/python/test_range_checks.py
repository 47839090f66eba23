"""An index that is out of range is an error, wherever it comes from."""

import pickle

import anygpu as ag
import numpy as np
import pytest
from anygpu import _checks
from drawing import INTEGERS


def computed(indices, dtype="int64"):
    """The host does not know its values."""
    return ag.asarray(np.array(indices, dtype)) // 1


def assigned(x, indices):
    x[indices] = 7
    return x


def added(x, indices):
    x.add_at(indices, 7)
    return x


USES = {
    "indexing": lambda x, i: x[i],
    "take": ag.take,
    "take_along_axis": lambda x, i: ag.take_along_axis(x, i, 0),
    "assignment": assigned,
    "add_at": added,
    "cross_entropy": lambda x, i: ag.nn.cross_entropy(ag.stack([x, x]), i),
}


@pytest.mark.sampled
@pytest.mark.parametrize("use", USES)
def test_the_error_names_operation_value_and_size(use):
    text = f"{use}: (index|label) 9 is out of range for size 5"
    for function in (USES[use], ag.jit(USES[use])):
        with pytest.raises(IndexError, match=text):
            function(ag.arange(5.0), computed([1, 9])).numpy()
        assert np.isfinite(function(ag.arange(5.0), computed([1, 4])).numpy()).all()
    with pytest.raises(IndexError, match=text):
        USES[use](ag.arange(5.0), ag.asarray([1, 9]))


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("make", [computed, np.array])
def test_every_type_of_integer(dtype, make):
    x, limits = ag.arange(5.0), np.iinfo(dtype)
    wrong = [5, limits.max] + [-6, limits.min] * (limits.min < 0) + [2**32 + 1] * (limits.bits > 32)
    for index in wrong:
        with pytest.raises(IndexError, match=f"index {index} is"):
            x[make([0, index], dtype)].numpy()
    assert x[make([4, 0], dtype)].tolist() == [4, 0]
    if limits.min < 0:
        assert x[make([-5, -1], dtype)].tolist() == [0, 4]


def test_a_label_cannot_count_from_the_end():
    with pytest.raises(IndexError, match="label -1"):
        ag.nn.cross_entropy(ag.zeros((1, 3)), computed([-1])).item()
    assert ag.nn.one_hot(computed([-1, 3]), 3).sum() == 0


def test_an_index_is_checked_against_its_own_axis():
    with pytest.raises(IndexError, match="index 3 is out of range for size 3"):
        ag.zeros((4, 3))[computed([0]), computed([3])].numpy()


@pytest.mark.parametrize(
    "read", [ag.Array.numpy, ag.Array.tolist, np.asarray, repr, pickle.dumps, memoryview, bool]
)
def test_every_read_of_a_later_result_raises(read):
    y = ag.arange(5.0)[computed([9])]
    for _ in range(300):
        y = y + 1
        ag.eval(y)
    for _ in range(2):
        with pytest.raises(IndexError):
            read(y)


def test_nothing_is_saved(tmp_path):
    ag.save(tmp_path / "x.npy", ag.ones(1))
    with pytest.raises(IndexError):
        ag.save(tmp_path / "x.npy", ag.arange(5.0)[computed([9])])
    assert ag.load(tmp_path / "x.npy").tolist() == [1]


def test_other_results_stay_readable():
    x, lookup = ag.arange(5.0), ag.jit(lambda x, i: (x[i], x * 2))
    calls = [lookup(x, computed([i])) for i in (1, 9, 2, 8)]
    spoilt, sound = calls[1][0] + 1, calls[1][1] + 1
    ag.eval(spoilt, sound)
    assert sound.tolist() == [1, 3, 5, 7, 9]
    assert [calls[0][0].item(), calls[2][0].item()] == [1, 2]
    for result, index in [(spoilt, 9), (calls[3][0], 8)]:
        with pytest.raises(IndexError, match=f"index {index}"):
            result.item()
    spoilt[...] = 3
    assert spoilt.item() == 3


def in_scan(x, indices):
    return ag.scan(lambda total, i: (total + x[i], None), 0.0, indices)[0]


def in_nested_scans(x, indices):
    return ag.scan(lambda _, row: (None, in_scan(x, row)), None, indices[:, None])[1].sum()


def in_product(x, indices):
    step = lambda h, i: (h + ag.stack([x, x], 1)[i][None] @ ag.ones((2, 2)), None)  # noqa: E731
    return ag.scan(step, ag.zeros((1, 2)), indices)[0][0, 0] / 2


def in_branch(x, indices):
    return ag.cond(indices[0] < 4, lambda: x[indices].sum(), lambda: x[0])


@pytest.mark.parametrize("function", [in_scan, in_nested_scans, in_product, in_branch])
def test_loops_branches_and_their_gradients(function):
    x = ag.arange(5.0)
    for each in (function, ag.jit(function), ag.grad(function), ag.jit(ag.grad(function))):
        with pytest.raises(IndexError, match="index 9"):
            each(x, computed([1, 9, 2])).numpy()
    assert ag.jit(function)(x, computed([1, 3, 2])).item() == 6
    assert ag.jit(ag.grad(function))(x, computed([1, 3, 2])).tolist() == [0, 1, 1, 1, 0]


def test_a_branch_that_is_not_taken_checks_nothing():
    assert ag.jit(in_branch)(ag.arange(5.0) + 1, computed([9, 9])).item() == 1
    assert ag.jit(lambda x: in_branch(x, ag.asarray([9])))(ag.arange(5.0) + 1).item() == 1


def test_a_while_loop_ends_at_a_failed_check():
    search = ag.jit(lambda x: ag.while_loop(lambda i: x[i] < 99, lambda i: i + 1, 0))
    with pytest.raises(IndexError, match="index 5"):
        search(ag.arange(5.0)).item()


def test_a_front_end_can_skip_a_failed_step_and_raise_later():
    @ag.jit
    def step(total, table, ids):
        with _checks.origin("tokens"):
            new = total + table[_checks.check_indices(ids, 5, "embedding")].sum()
        assert _checks.all_pass([total]) is None
        return ag.where(_checks.all_pass([new]), new, total)

    total, pending = ag.zeros(()), _checks.Pending()
    for index in (1.0, -2.0, 3.0):
        total = step(total, ag.arange(5.0), ag.asarray([index]).astype(int))
        pending.take([total])
    assert total.item() == 4
    with pytest.raises(IndexError, match=r'embedding: index -2 .* size 5, in layer "tokens"'):
        pending.verify()
    pending.verify()
