"""anygpu gives what TensorFlow 1.14 and Theano 1.0.5 gave."""

import json
from pathlib import Path

import pytest
import tf1_functions
import tf1_models
import theano_cases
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
