"""Functions of tensors. Each case gives its static shapes, values and gradients."""

import numpy as np
from recording import numbers, record

ROWS, CLASSES = numbers(4, 6), np.array([2, 0, 5, 2], "int32")
IMAGES = numbers(2, 7, 6, 3)
UNARY = "abs negative sign square reciprocal exp expm1 sin cos tan asin acos atan sinh cosh tanh "
UNARY += "asinh atanh erf erfc sigmoid log_sigmoid floor ceil round is_nan is_finite"


def of_rows(tf, x, n):
    """x is [?, 6], and n has a class for each row."""
    nn, size, hot = tf.nn, tf.shape(x)[0], tf.one_hot(n, 6)
    return {
        "unary": lambda: [getattr(tf, name)(x) for name in UNARY.split()],
        "roots": lambda: [f(x + 2) for f in (tf.sqrt, tf.rsqrt, tf.log, tf.log1p, tf.acosh)],
        "operators": lambda: [
            1 - x * 2,
            x / ROWS[0],
            ROWS + x,
            (x + 2) ** x,
            -abs(x),
            x // 0.3,
            x % 0.3,
        ],
        "integers": lambda: [
            n / 2,
            n // 2,
            (n - 3) % 4,
            tf.div(n - 3, 2),
            tf.reduce_mean(n - 4),
            n * size,
        ],
        "comparisons": lambda: [(x > 0) & (x <= 0.5), ~(x < 0) | (x >= 0.3), tf.equal(n, 2)],
        "extremes": lambda: [
            tf.maximum(x, ROWS),
            tf.minimum(0.1, x),
            tf.clip_by_value(x, -0.5, 0.2),
        ],
        "casts": lambda: [
            tf.cast(x * 9, tf.int32),
            tf.to_float(n),
            tf.saturate_cast(x * 400, tf.uint8),
        ],
        "sums": lambda: [
            tf.reduce_sum(x),
            tf.reduce_mean(x, 0),
            tf.reduce_max(x, reduction_indices=[1], keep_dims=True),
            tf.reduce_prod(x, -1),
            tf.reduce_logsumexp(x, 1),
            tf.reduce_any(x > 0.9, 0),
        ],
        "searches": lambda: [
            tf.argmax(x, 1),
            tf.argmin(x),
            nn.top_k(x, 2),
            nn.in_top_k(x, n, 3),
            tf.count_nonzero(n),
            tf.argsort(x, direction="DESCENDING"),
        ],
        "cumulative": lambda: [tf.cumsum(x, 1, True, True), tf.cumprod(x)],
        "norms": lambda: [
            tf.norm(x),
            tf.norm(x, 1, 1),
            tf.clip_by_norm(x, 1),
            tf.clip_by_global_norm([x, 2 * x], 1),
            nn.l2_normalize(x, 1),
            nn.l2_loss(x),
        ],
        "products": lambda: [
            x @ numbers(6, 2),
            tf.matmul(x, x, True),
            tf.tensordot(x, IMAGES, [[1], [2]]),
            tf.einsum("ij,ik->jk", x, x),
        ],
        "linalg": lambda: [
            f(tf.matmul(x, x, True) + tf.eye(6))
            for f in (tf.matrix_inverse, tf.cholesky, tf.matrix_determinant, tf.trace, tf.diag_part)
        ],
        "shapes": lambda: [
            tf.shape(x),
            tf.size(x),
            tf.rank(x),
            tf.reshape(x, [size, 2, -1]),
            tf.reshape(x, [-1, 3]),
            tf.zeros([size, 2]),
            tf.fill([2, size * 2], 7),
            tf.range(size),
            tf.ones_like(n),
        ],
        "constants": lambda: [
            tf.constant([1, 2], shape=[2, 2]),
            tf.constant(0.1, shape=[3]),
            tf.linspace(1.0, 2, 3),
            tf.range(1, 2, 0.4),
            tf.constant(2**40),
            tf.constant(np.arange(2.0), tf.float32),
        ],
        "arranging": lambda: [
            tf.transpose(x),
            tf.squeeze(tf.expand_dims(x, 1), [1]),
            tf.tile(x, [1, 2]),
            tf.reverse(x, [1]),
            tf.pad(x, [[0, 1], [2, 1]], "REFLECT"),
            tf.stack([x, ROWS], 1),
            tf.concat([x, hot], 1),
            tf.reverse_sequence(x, n, 1),
        ],
        "splits": lambda: [tf.split(x, 3, 1), tf.split(x, [1, -1, 2], 1), tf.unstack(x, axis=1)[4]],
        "slices": lambda: [
            x[:, 1],
            x[::-1, None, 2:-1],
            x[:3],
            x[..., size],
            x[n[1], n[0]],
            x[size - 1 :],
            tf.slice(x, [1, 2], [-1, 3]),
            tf.slice(x, n[:2], [2, 2]),
            tf.strided_slice(x, [0, 1], [3, 6], [1, 2]),
        ],
        "gathers": lambda: [
            tf.gather(x, n, axis=1),
            tf.gather_nd(x, tf.stack([tf.range(size), n], 1)),
            nn.embedding_lookup(tf.transpose(x), n),
            tf.unsorted_segment_sum(x, n, 6),
            tf.scatter_nd(n[:, None], x, [7, 6]),
            tf.confusion_matrix(n, n[::-1]),
        ],
        "masks": lambda: [
            tf.where(x > 0, x, x * x),
            tf.where(n > 1, x, -x),
            tf.where(x > 0.5),
            tf.boolean_mask(x, n > 0),
            tf.unique(n),
            tf.sequence_mask(n),
            tf.one_hot(n - 1, 5, 3, -1, 0),
            tf.matrix_band_part(x, 1, 0),
        ],
        "activations": lambda: [
            f(x * 9)
            for f in (
                nn.relu,
                nn.relu6,
                nn.elu,
                nn.selu,
                nn.leaky_relu,
                nn.softplus,
                nn.softsign,
                nn.softmax,
                nn.log_softmax,
            )
        ],
        "moments": lambda: [
            nn.moments(x, [0]),
            nn.batch_normalization(x, *nn.moments(x, [0]), 0.5, None, 1e-3),
            nn.zero_fraction(nn.relu(x)),
        ],
        "cross entropies": lambda: [
            nn.softmax_cross_entropy_with_logits(labels=hot, logits=x),
            nn.sparse_softmax_cross_entropy_with_logits(labels=n, logits=x),
            nn.sigmoid_cross_entropy_with_logits(labels=hot, logits=x),
            nn.weighted_cross_entropy_with_logits(hot, x, 3),
        ],
        "losses": lambda: (
            [
                getattr(tf.losses, name)(hot, tf.sigmoid(x), [[1.0], [0], [2], [1]])
                for name in (
                    "mean_squared_error",
                    "absolute_difference",
                    "huber_loss",
                    "hinge_loss",
                    "log_loss",
                    "sigmoid_cross_entropy",
                )
            ]
            + [
                tf.losses.softmax_cross_entropy(hot, x, label_smoothing=0.1),
                tf.losses.sparse_softmax_cross_entropy(n, x),
                tf.losses.get_total_loss(),
            ]
        ),
        "schedules": lambda: (
            [
                f(0.1, n[2], 2, 0.5)
                for f in (
                    tf.train.exponential_decay,
                    tf.train.natural_exp_decay,
                    tf.train.inverse_time_decay,
                    tf.train.polynomial_decay,
                    tf.train.cosine_decay,
                )
            ]
            + [
                tf.train.piecewise_constant(n[0], [1, 2], [0.3, 0.2, 0.1]),
                tf.train.exponential_decay(1.0, n[2], 2, 0.5, True),
            ]
        ),
        "second gradients": lambda: tf.gradients(
            tf.tanh(x @ numbers(6, 2)) * tf.stop_gradient(x[:, :2]), x
        ),
        "cond": lambda: [
            tf.cond(n[0] > 1, lambda: x * x, lambda: x[:1]),
            tf.cond(x[0, 0] > 2, lambda: tf.sqrt(x), lambda: -x),
            tf.case([(n[1] > 0, lambda: x)], lambda: 3 * x),
        ],
        "scans": lambda: [
            tf.scan(lambda a, b: tf.tanh(a + b), x),
            tf.map_fn(lambda row: row * x[0], x),
            tf.foldl(tf.multiply, x, tf.ones(6)),
            tf.foldr(tf.subtract, x),
        ],
        "counted loops": lambda: tf.while_loop(
            lambda i, y: i < size, lambda i, y: (i + 1, tf.sin(y) * x[i]), [0, x[0]]
        ),
        "open loops": lambda: tf.stop_gradient(
            tf.while_loop(lambda y: tf.norm(y) < 50, lambda y: 2 * y, [x])
        ),
        "strings": lambda: [
            tf.constant("a\0") + "b",
            tf.gather(["x", "y", "z"], n % 3),
            tf.string_join(["n", tf.as_string(n)], "="),
            tf.string_to_number(["1.5"]),
            tf.equal("a", ["a", "b"]),
        ],
    }


def of_images(tf, x):
    """x is [?, 7, 6, 3]."""
    nn, image, kernel = tf.nn, tf.image, tf.constant(numbers(3, 2, 3, 4))
    pixels, shades = tf.cast(x[0] * 127 + 128, tf.uint8), x[0] / 2 + 0.5
    return {
        "convolutions": lambda: [
            nn.conv2d(x, kernel, [1, 2, 2, 1], "SAME"),
            nn.atrous_conv2d(x, kernel, 2, "VALID"),
            nn.conv1d(x[:, 0], kernel[0], 2, "SAME"),
            nn.depthwise_conv2d(x, kernel, [1] * 4, "SAME"),
            nn.separable_conv2d(x, kernel, numbers(1, 1, 12, 2), [1] * 4, "VALID"),
        ],
        "transposed": lambda: [
            nn.conv2d_transpose(x, numbers(3, 3, 2, 3), [tf.shape(x)[0], rows, 12, 2], [1, 2, 2, 1])
            for rows in (13, 14)
        ],
        "pooling": lambda: [
            f(x, [1, 3, 3, 1], [1, 2, 2, 1], padding)
            for f in (nn.max_pool, nn.avg_pool)
            for padding in ("SAME", "VALID")
        ],
        "normalisation": lambda: [
            nn.lrn(x, 1, 2, 0.5, 0.75),
            nn.fused_batch_norm(x, numbers(3), numbers(3))[0],
            image.per_image_standardization(x[0]),
        ],
        "blocks": lambda: tf.depth_to_space(tf.space_to_depth(x[:, :6], 2)[..., ::-1], 2),
        "resizing": lambda: [
            image.resize_images(x, [9, 4], method, corners)
            for method in (0, 1)
            for corners in (False, True)
        ],
        "frames": lambda: [
            image.resize_image_with_crop_or_pad(x, 4, 9),
            image.pad_to_bounding_box(x, 1, 0, 9, 7),
            image.crop_to_bounding_box(x, 1, 2, 3, 4),
            image.central_crop(x[0], 0.5),
            image.rot90(x),
            image.flip_left_right(x),
            image.total_variation(x),
        ],
        "colours": lambda: [
            tf.stop_gradient(y)
            for y in (
                image.adjust_contrast(shades, 1.5),
                image.adjust_hue(shades, 0.3),
                image.adjust_saturation(shades, 1.4),
                image.rgb_to_hsv(shades),
                image.rgb_to_grayscale(shades),
                image.adjust_brightness(pixels, 0.2),
                image.convert_image_dtype(pixels, tf.float32),
                image.decode_png(image.encode_png(pixels), 3),
            )
        ],
    }


def run(tf, name):
    with tf.Graph().as_default(), tf.Session() as session:
        rows, classes = tf.placeholder(tf.float32, [None, 6]), tf.placeholder(tf.int32, [None])
        images = tf.placeholder(tf.float32, [None, 7, 6, 3])
        cases = {**of_rows(tf, rows, classes), **of_images(tf, images)}
        if name is None:
            return list(cases)
        results = tf.nest.flatten(cases[name]())
        total = sum(
            tf.reduce_sum(tf.sin(y + 1)) for y in results if y.dtype == tf.float32
        ) + tf.zeros([])
        slopes = [
            tf.convert_to_tensor(g) for g in tf.gradients(total, [rows, images]) if g is not None
        ]
        values = session.run([results, slopes], {rows: ROWS, classes: CLASSES, images: IMAGES})
        for tensor in results:
            tensor.shape.assert_is_compatible_with(np.shape(values[0][results.index(tensor)]))
        return values


if __name__ == "__main__":
    import tensorflow

    record(
        {name: name for name in run(tensorflow, None)}, lambda name: run(tensorflow, name), __file__
    )
