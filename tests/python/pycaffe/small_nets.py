"""Nets for the tests, and what NumPy makes of them."""

import numpy as np

FILLERS = "weight_filler { type: 'gaussian' std: 0.5 } bias_filler { type: 'gaussian' std: 0.5 }"


def layer(name, kind, bottoms="", tops=None, options=""):
    blobs = [f"bottom: '{each}'" for each in bottoms.split()]
    blobs += [f"top: '{each}'" for each in (name if tops is None else tops).split()]
    return f"layer {{ name: '{name}' type: '{kind}' {' '.join(blobs)} {options} }}\n"


def inputs(**shapes):
    sizes = " ".join(f"shape {{ dim: {list(shape)} }}" for shape in shapes.values())
    return layer("input", "Input", "", " ".join(shapes), f"input_param {{ {sizes} }}")


def dense(name, bottom, outputs, options=""):
    sizes = f"inner_product_param {{ num_output: {outputs} {FILLERS} }}"
    return layer(name, "InnerProduct", bottom, options=f"{sizes} {options}")


def conv(name, bottom, outputs):
    sizes = f"convolution_param {{ num_output: {outputs} kernel_size: 3 {FILLERS} }}"
    return layer(name, "Convolution", bottom, options=sizes)


def regression(activation=None, source=None):
    """The reference below has tanh as its activation."""
    return (
        (source or inputs(x=(4, 3), y=(4, 2)))
        + dense("hidden", "x", 5)
        + (activation or layer("tanh", "TanH", "hidden", "hidden"))
        + dense("out", "hidden", 2)
        + layer("loss", "EuclideanLoss", "out y")
    )


def weights_of(net):
    return [blob.data.copy() for name in ("hidden", "out") for blob in net.params[name]]


def diffs_of(net):
    return [blob.diff.copy() for name in ("hidden", "out") for blob in net.params[name]]


class Reference:
    """Both passes of regression()."""

    def __init__(self, weights, x, y):
        w1, b1, w2, b2 = weights
        self.hidden = np.tanh(x @ w1.T + b1)
        self.out = self.hidden @ w2.T + b2
        self.loss = ((self.out - y) ** 2).sum() / (2 * len(x))
        self.out_diff = (self.out - y) / len(x)
        self.hidden_diff = (self.out_diff @ w2) * (1 - self.hidden**2)
        self.x_diff = self.hidden_diff @ w1
        self.gradients = [self.hidden_diff.T @ x, self.hidden_diff.sum(0)]
        self.gradients += [self.out_diff.T @ self.hidden, self.out_diff.sum(0)]


def assert_close(actual, expected):
    if not isinstance(expected, list):
        actual, expected = [actual], [expected]
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)
