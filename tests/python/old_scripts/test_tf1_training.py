"""Sparse gradients, samplers and failing runs, where no recording can show what is right."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest


def started(tf):
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    return session


@pytest.mark.sampled
def test_a_clipped_sparse_step_is_one_plan_for_any_ids(tf, traces):
    table, ids = tf.Variable(np.ones((5, 2), "float32")), tf.placeholder(tf.int32, [None])
    rows = tf.nn.embedding_lookup(tf.concat([tf.zeros([1, 2]), table], 0), ids)
    (gradient,), _ = tf.clip_by_global_norm(tf.gradients(rows * rows, table), 1)
    gradient = tf.clip_by_value(tf.clip_by_norm(gradient, 1), -1, 1)
    step = tf.train.MomentumOptimizer(0.5, 0.9).apply_gradients([(gradient, table)])
    session = started(tf)
    traces.clear()
    for batch in [1, 1], [0, 3], [0, 0]:
        session.run(step, {ids: batch})
    assert len(traces) == 1
    np.testing.assert_allclose(session.run(table)[:, 0], [0.5, 1, 1 - 0.125**0.5, 1, 1], 1e-6)


def test_a_lookup_in_a_loop_has_one_dropout_mask_for_both_passes(tf):
    table = tf.ones([4, 50])
    rows = tf.map_fn(lambda i: tf.nn.dropout(tf.gather(table, i), 0.5), tf.range(1, 4))
    values, slices = tf.Session().run([rows, tf.gradients(rows, table)[0]])
    assert slices.indices.tolist() == [0, 3, 2, 1]
    np.testing.assert_array_equal(slices.values[:0:-1], values)
    assert (values[0] != values[1]).any()


def test_the_gradient_of_log_softmax_stays_finite(tf):
    logits = tf.placeholder(tf.float32, [None, 2])
    loss = -tf.reduce_sum([[1.0, 0]] * tf.log(tf.nn.softmax(logits)))
    found = tf.Session().run([loss, tf.gradients(loss, logits)[0]], {logits: [[0, 200]]})
    assert (found[0], found[1].tolist()) == (200, [[-1, 1]])


@pytest.mark.sampled
def test_a_bad_id_is_named_and_the_session_goes_on(tf):
    table, ids = tf.Variable(np.ones((5, 1), "float32")), tf.placeholder(tf.int64, [None])
    step = tf.train.AdagradOptimizer(1, 3.0).minimize(tf.nn.embedding_lookup(table, ids))
    session = started(tf)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"embedding_lookup: index 900 .* 5"):
        session.run(step, {ids: [0, 900]})
    session.run(step, {ids: [4]})
    assert session.run(table).ravel().tolist() == [1, 1, 1, 1, 0.5]


def test_unique_candidates_come_as_often_as_their_counts_expect(tf):
    labels = np.arange(8)[None]
    draws, counts = tf.Session().run(
        tf.map_fn(
            lambda _: tf.nn.log_uniform_candidate_sampler(labels, 8, 5, True, 8, seed=1)[:2],
            tf.range(400),
        )
    )
    assert all(len(set(each)) == 5 for each in draws)
    # TensorFlow 1.14's means over 20,000 draws.
    shares = [0.94, 0.83, 0.73, 0.63, 0.55, 0.49, 0.44, 0.4]
    expected = [1.02, 0.83, 0.69, 0.59, 0.52, 0.46, 0.41, 0.37]
    np.testing.assert_allclose(np.bincount(draws.ravel()) / 400, shares, atol=0.07)
    np.testing.assert_allclose(counts.mean((0, 1)), expected, atol=0.04)


def test_candidates_among_very_many_classes_have_their_low_bits(tf):
    size = 2**40
    sampler = tf.nn.log_uniform_candidate_sampler([[0]], 1, 2000, False, size, seed=1)
    classes = tf.Session().run(sampler.sampled_candidates)
    assert 0 <= classes.min() <= classes.max() < size
    assert np.mean(classes < 2**20) == pytest.approx(0.5, abs=0.05)
    assert np.mean(classes[classes > 2**30] % 2) == pytest.approx(0.5, abs=0.08)


def test_unigrams_from_a_file_set_the_chances(tf, tmp_path):
    (tmp_path / "words").write_text("a,1\nb,0\n\nc,d,9\n")
    sampler = tf.nn.fixed_unigram_candidate_sampler(
        [[1]], 1, 1000, False, 4, str(tmp_path / "words"), 0.5, 1, seed=1
    )
    shares = np.bincount(tf.Session().run(sampler[0])) / 1000
    np.testing.assert_allclose(shares, [0, 0.25, 0, 0.75], atol=0.05)
    assert shares[0] == shares[2] == 0


def test_a_sampled_loss_in_a_loop_trains(tf):
    weights, biases = tf.Variable(tf.zeros([20, 2])), tf.Variable(tf.zeros([20]))
    losses = tf.map_fn(
        lambda x: tf.nn.sampled_softmax_loss(weights, biases, [[3], [7]], x, 5, 20, seed=1),
        tf.stack([tf.eye(2)] * 2),
    )
    step, session = tf.train.GradientDescentOptimizer(1).minimize(losses), started(tf)
    for _ in range(10):
        session.run(step)
    assert session.run(weights).argmax(0).tolist() == [3, 7]


def test_what_cannot_be_honoured_is_refused(tf):
    with pytest.raises(NotImplementedError, match="keeps each variable whole"):
        tf.get_variable("v", [4], partitioner=object())
    with pytest.raises(NotImplementedError, match="runs one replica"):
        tf.train.SyncReplicasOptimizer(tf.train.AdamOptimizer(), 2)
    with pytest.raises(NotImplementedError, match="has 2 tasks"):
        tf.train.Server({"ps": ["a:1"], "worker": ["b:1"]}, "worker", 0)
    with pytest.raises(NotImplementedError, match="use_tpu=False"):
        tf.contrib.tpu.TPUEstimator(lambda features: None)


def test_threads_lose_no_update(tf):
    count = tf.Variable(0)
    step, session = count.assign_add(1), started(tf)
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(session.run, [step] * 200))
    assert sorted(found) == list(range(1, 201))


def test_threads_that_wait_lose_no_update(tf):
    before, after = tf.Variable(0), tf.Variable(0)
    barrier = threading.Barrier(4, timeout=60)

    def meet(ticket, noise):
        barrier.wait()
        return ticket, noise

    drawn = [tf.identity(before.assign_add(1)), tf.random_uniform([])]
    ticket, noise = tf.py_func(meet, drawn, [tf.int32, tf.float32])
    with tf.control_dependencies([ticket]):
        updates = tf.group(after.assign_add(1), before.assign_add(1000))
    session = started(tf)
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(session.run, [(ticket, noise, updates)] * 40))
    assert sorted(each[0] % 1000 for each in found) == list(range(1, 41))
    assert len({each[1] for each in found}) == 40
    assert session.run([before, after]) == [40040, 40]


def test_an_update_during_a_dequeue_survives(tf):
    total, queue = tf.Variable(0), tf.FIFOQueue(1, tf.int32, [[]])
    is_waiting = threading.Event()
    with tf.control_dependencies([tf.py_func(is_waiting.set, [], [])]):
        add_item = total.assign_add(queue.dequeue())
    session = started(tf)
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(session.run, add_item)
        is_waiting.wait(60)
        session.run(total.assign_add(100))
        session.run(queue.enqueue(7))
        assert waiting.result() == 107


def test_a_failed_dequeue_takes_back_earlier_updates(tf):
    count, queue = tf.Variable(0), tf.FIFOQueue(1, tf.int32, [[]])
    step, session = [count.assign_add(1), queue.dequeue()], started(tf)
    session.run(queue.close())
    with pytest.raises(tf.errors.OutOfRangeError):
        session.run(step)
    assert session.run(count) == 0


def test_clipping_beside_a_step_of_training_does_not_undo_it(tf):
    weights = tf.Variable([3.0, 0.5])
    step = tf.train.GradientDescentOptimizer(0.25).minimize(tf.reduce_sum(weights))
    clip = weights.assign(tf.clip_by_value(weights, -1, 1))
    with tf.control_dependencies([step]):
        clip_afterwards = weights.assign(tf.clip_by_value(weights, 0.5, 1))
    with tf.control_dependencies([step, clip]):
        after_both = tf.identity(weights)
    session = started(tf)
    assert session.run(after_both).tolist() == [0.75, 0.25]
    session.run([step, clip])
    assert session.run(weights).tolist() == [0.5, 0]
    session.run(clip_afterwards)
    assert session.run(weights).tolist() == [0.5, 0.5]


def test_gradients_that_tensorflow_makes_nan_at_zero(tf):
    x = tf.constant([2.0, 0, 3])
    zeros = tf.zeros([2])
    found = [
        tf.gradients(tf.norm(zeros), zeros)[0],
        tf.gradients(zeros**0, zeros)[0],
        tf.gradients(tf.cumprod(x), x)[0],
    ]
    assert [each.tolist() for each in tf.Session().run(found)] == [[0, 0], [0, 0], [1, 8, 0]]


def test_a_queue_keeps_what_was_fed(tf):
    x, queue = tf.placeholder(tf.float32, [1]), tf.FIFOQueue(2, [tf.float32])
    session, buffer = tf.Session(), np.ones(1, "float32")
    session.run(queue.enqueue([x]), {x: buffer})
    buffer[0] = 2
    assert session.run(queue.dequeue()) == 1


def test_print_shortens_and_separates(tf):
    stream = io.StringIO()
    line = tf.print("n", [tf.range(9)], tf.constant("s"), output_stream=stream, sep="|", end="!")
    tf.Session().run(line)
    assert stream.getvalue() == "n|[[0 1 2 ... 6 7 8]]|s!"
