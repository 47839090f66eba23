"""Indices and labels out of range are errors, and leave the model usable."""

import anygpu.keras
import keras
import numpy as np
import pytest
from keras import layers, ops

SCORES = np.linspace(0.1, 0.9, 6, dtype="float32").reshape(2, 3)
IDS, LABELS = np.arange(24).reshape(12, 2) % 5, np.arange(12) % 3


def computed(values, dtype="int32"):
    """Values that the host does not know."""
    return ops.cast(ops.cumsum(ops.array(values, dtype)[None], 0)[0], dtype)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda i: ops.take(SCORES, i, 1), "take: index 9 .* size 3"),
        (
            lambda i: ops.take_along_axis(SCORES, i[:, None], 1),
            "take_along_axis: index 9 .* size 3",
        ),
        (lambda i: ops.array(SCORES)[:, i], "9 .* size 3"),
        (lambda i: ops.scatter(i[:, None], SCORES, (3, 3)), "scatter: index 9 .* size 3"),
        (
            lambda i: ops.scatter_update(SCORES[0], i[:, None], SCORES[:, 0]),
            "scatter_update: index 9",
        ),
        (
            lambda i: ops.scatter_update(SCORES[0], i[:, None], SCORES[:, 0], "max"),
            "scatter_update: index 9",
        ),
        (lambda i: ops.slice(SCORES, i, (1, 2)), "slice: .*9"),
        (lambda i: ops.slice_update(SCORES, i, SCORES[:1, :2]), "slice_update: .*9"),
        (lambda i: ops.segment_sum(SCORES, i, 3), "segment_sum: segment id 9 .* size 3"),
        (lambda i: ops.bincount(-i, minlength=3), "bincount: .* -9"),
        (lambda i: ops.unravel_index(i, (2, 3))[0], "unravel_index: index 9 .* size 6"),
        (lambda i: ops.in_top_k(i, SCORES, 1), "in_top_k: label 9 .* size 3"),
        (
            lambda i: keras.losses.SparseCategoricalCrossentropy()(i, SCORES),
            "crossentropy: label 9 .* size 3",
        ),
        (lambda i: keras.losses.sparse_categorical_crossentropy(-i, SCORES), "label -9 .* size 3"),
        (
            lambda i: keras.losses.CategoricalGeneralizedCrossEntropy()(i, SCORES),
            "label 9 .* size 3",
        ),
        (lambda i: ops.ctc_loss(i[None], SCORES[None], [2], [2]), "ctc_loss: label 9 .* size 3"),
        (
            lambda i: layers.Embedding(5, 2, name="tokens")(i),
            'embedding: index 9 .* size 5, in layer "tokens"',
        ),
    ],
)
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_operations(function, message, dtype):
    for source in (ops.array, computed):
        with pytest.raises(IndexError, match=message):
            ops.convert_to_numpy(function(source([0, 9], dtype)))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_a_wide_id_does_not_wrap_into_the_range(dtype):
    model = keras.Sequential([keras.Input((1,), dtype=dtype), layers.Embedding(5, 1)])
    with pytest.raises((IndexError, ValueError), match=r"4294967297|does not fit in int32"):
        model.predict(np.array([[2**32 + 1]]), verbose=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0, 0]], [2], [4]), "blank"),
        (([[1, 1]], [3], [4]), "target_length"),
        (([[1, 1]], [2], [5]), "output_length"),
    ],
)
def test_ctc_refuses_what_would_give_a_wrong_loss(arguments, message):
    scores = np.tile(np.float32([9, 0]), (1, 4, 1))
    with pytest.raises(ValueError, match=message):
        ops.ctc_loss(arguments[0], scores, *arguments[1:]).numpy()


def make_model(computes_ids=False, **options):
    """The host checks ids that come straight from it, and the device those that it computes."""
    keras.utils.set_random_seed(3)
    model = keras.Sequential(
        [
            keras.Input((2,), dtype="int32"),
            layers.Lambda(lambda ids: ids // 1 if computes_ids else ids),
            layers.Embedding(5, 3, name="tokens"),
            layers.BatchNormalization(),
            layers.Flatten(),
            layers.Dense(3, "softmax"),
        ]
    )
    model.compile("adam", "sparse_categorical_crossentropy", **options)
    return model


def state_of(model):
    return [each.numpy().tolist() for each in model.variables + model.optimizer.variables]


def spoiled(values):
    values = values.copy()
    values[5] = 900
    return values


@pytest.mark.parametrize("options", [{}, {"run_eagerly": True}, {"steps_per_execution": 3}])
@pytest.mark.parametrize("data", [(spoiled(IDS), LABELS), (IDS, spoiled(LABELS))])
@pytest.mark.parametrize("computes_ids", [False, True])
def test_fit_stops_as_if_before_the_bad_batch(data, options, computes_ids):
    model, other = make_model(computes_ids, **options), make_model(computes_ids, **options)
    with pytest.raises(IndexError, match="900 is out of range"):
        model.fit(*data, batch_size=4, shuffle=False, verbose=0)
    other.fit(IDS[:4], LABELS[:4], shuffle=False, verbose=0)
    assert state_of(model) == state_of(other)
    for each in (model, other):
        each.fit(IDS, LABELS, batch_size=4, shuffle=False, verbose=0)
    assert state_of(model) == state_of(other)


@pytest.mark.parametrize(
    "method", ["evaluate", "predict", "train_on_batch", "test_on_batch", "predict_on_batch"]
)
@pytest.mark.parametrize("computes_ids", [False, True])
def test_every_way_of_running_raises(method, computes_ids):
    model = make_model(computes_ids)
    run, labels = getattr(model, method), [] if "predict" in method else [LABELS]
    with pytest.raises(IndexError, match=r'index 900 .* size 5, in layer "tokens"'):
        run(spoiled(IDS), *labels)
    with pytest.raises(IndexError, match="index 900"):
        run(computed(spoiled(IDS)), *labels)
    assert np.isfinite(run(IDS, *labels)).all()


@pytest.mark.parametrize("hook", ["on_train_batch_begin", "on_train_batch_end"])
@pytest.mark.parametrize("computes_ids", [False, True])
def test_a_callback_saves_nothing_after_the_bad_batch(tmp_path, hook, computes_ids):
    def save(step, logs):
        model.save_weights(tmp_path / f"{step + hook.endswith('end')}.weights.h5")

    model, callback = make_model(computes_ids), keras.callbacks.LambdaCallback(**{hook: save})
    with pytest.raises(IndexError, match="900"):
        model.fit(spoiled(IDS), LABELS, 4, shuffle=False, verbose=0, callbacks=[callback])
    assert max(tmp_path.iterdir()).name == "1.weights.h5"


def test_a_loop_of_ones_own_raises_before_the_update():
    model = make_model()
    with pytest.raises(IndexError, match="900"):
        anygpu.keras.value_and_grad(
            lambda: model(computed(spoiled(IDS)), training=True), model.trainable_weights
        )
    assert np.isfinite(model.predict_on_batch(IDS)).all()


def test_a_branch_that_is_not_taken_is_not_checked():
    count, table = keras.Variable(0), ops.arange(3)

    def look_up(i):
        count.assign_add(table[i])
        return table[i]

    found = ops.map(lambda i: ops.cond(i < 3, lambda: look_up(i), lambda: -1), ops.array([2, 9]))
    assert (found.tolist(), int(count)) == ([2, -1], 2)


@pytest.mark.parametrize("marker", ["mask", "weight", "ignore_class"])
@pytest.mark.parametrize(("padding", "dtype"), [(-100, "int32"), (255, "uint8")])
def test_padding_that_does_not_count_may_have_any_label(marker, padding, dtype):
    ids = np.array([[1, 2, 0], [3, 0, 0]])
    embedding = layers.Embedding(4, 3, mask_zero=marker == "mask")
    model = keras.Sequential([keras.Input((3,), dtype="int32"), embedding])
    embedding.set_weights([np.log([[1, 1, 1], [1, 2, 1], [1, 2, 1], [2, 1, 1]])])
    loss = keras.losses.SparseCategoricalCrossentropy(
        from_logits=True, ignore_class=padding if marker == "ignore_class" else None
    )
    model.compile("sgd", loss, weighted_metrics=[keras.metrics.SparseTopKCategoricalAccuracy(1)])
    weights = (ids > 0) * 2.0 if marker == "weight" else None
    labels = np.array([[1, 1, padding], [0, padding, padding]], dtype)
    # As on JAX, the metric counts an ignored class as a miss.
    expected = [np.log(2), 0.5 if marker == "ignore_class" else 1]
    np.testing.assert_allclose(model.train_on_batch(ids, labels, weights), expected, rtol=1e-5)
    labels[0, 0] = 9
    with pytest.raises(IndexError, match="label 9"):
        model.train_on_batch(ids, labels, weights)


def test_the_focal_loss():
    if not hasattr(keras.losses, "SparseCategoricalFocalCrossentropy"):
        pytest.skip("it came with Keras 3.16")
    loss = keras.losses.SparseCategoricalFocalCrossentropy(alpha=1, gamma=0, ignore_class=-1)
    chances = np.full((2, 4), 0.25, "float32")
    assert float(loss(np.array([3, -1]), chances)) == pytest.approx(np.log(4))
    with pytest.raises(IndexError, match=r"label 4 .* size 4"):
        float(loss(np.array([4, -1]), chances))
