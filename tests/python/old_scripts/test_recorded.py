"""anygpu gives what TensorFlow 1.14 and Theano 1.0.5 gave."""

import json
from pathlib import Path

import numpy as np
import pytest
import tf1_functions
import tf1_models
import theano_cases
import theano_expressions
from recording import check


def names_of(module):
    return list(json.loads(Path(module.__file__).with_suffix(".json").read_text()))


@pytest.mark.parametrize("name", names_of(tf1_functions))
def test_tensorflows_functions(tf, name):
    check(tf1_functions.run(tf, name), name, tf1_functions.__file__)


@pytest.mark.parametrize("name", tf1_models.CASES)
def test_tensorflows_models(tf, name):
    check(tf1_models.run(tf, tf1_models.CASES[name]), name, tf1_models.__file__)


@pytest.mark.parametrize("name", names_of(theano_cases))
def test_theano(theano, name):
    check(theano_cases.run(theano, name), name, theano_cases.__file__)


TOLERANCES = (1e-4, 1e-6), (1e-9, 1e-14)
EXPRESSIONS = json.loads(theano_expressions.TABLE.with_suffix(".json").read_text())


@pytest.mark.parametrize("line", theano_expressions.lines())
def test_theanos_expressions(theano, line):
    if isinstance(expected := EXPRESSIONS[line], str):
        with pytest.raises(Exception) as raised:
            theano_expressions.evaluated(theano, line)
        # Theano's class depends on the code that it chose. Ours are mostly these three.
        kinds = IndexError, TypeError, ValueError
        assert raised.typename == expected or raised.errisinstance(kinds)
        assert raised.errisinstance(IndexError) or expected != "IndexError"
        return
    found = theano_expressions.evaluated(theano, line)
    assert [[x.dtype.name, list(x.shape)] for x in found] == [each[:2] for each in expected]
    for x, (dtype, _, values) in zip(found, expected, strict=True):
        if dtype.startswith("float"):
            np.testing.assert_allclose(x.ravel(), values, *TOLERANCES[dtype == "float64"])
        else:
            assert x.ravel().tolist() == values
