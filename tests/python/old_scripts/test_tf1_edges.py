"""At the edges of each function, anygpu gives what TensorFlow 1.14 gave, or fails where it did."""

import numpy as np
import pytest
from tf1_edges import MISTAKES, cases, evaluate

CASES = list(cases())


@pytest.mark.parametrize(("section", "expression", "expected"), CASES, ids=[c[1] for c in CASES])
def test_edge(tf, section, expression, expected):
    if isinstance(expected, str):
        # We may find a mistake earlier or later than TensorFlow, but scripts catch range errors.
        errors = tf.errors.InvalidArgumentError
        others = tf.errors.FailedPreconditionError, *MISTAKES
        with pytest.raises(errors if section == "Out of range" else (errors, *others)):
            evaluate(tf, expression)
        return
    found = evaluate(tf, expression)
    assert [each[:2] for each in found] == [each[:2] for each in expected]
    for (kind, _, ours), (_, _, theirs) in zip(found, expected, strict=True):
        if kind.startswith("float"):
            np.testing.assert_allclose(ours, theirs, 2e-3 if kind == "float16" else 2e-4, 2e-5)
        else:
            assert ours == theirs
