"""Layers, input and training take their arguments as TensorFlow 1.14 did, and refuse the same."""

import pytest
import tf1_inputs
import tf1_layers
import tf1_libraries
from recording import check
from tf1_models import outcome, run


@pytest.mark.parametrize("name", tf1_layers.CASES)
def test_layers(tf, name):
    check(outcome(tf, tf1_layers.CASES[name]), name, tf1_layers.__file__)


@pytest.mark.parametrize("name", tf1_inputs.CASES)
def test_inputs(tf, name):
    check(outcome(tf, tf1_inputs.CASES[name]), name, tf1_inputs.__file__)


@pytest.mark.parametrize("name", tf1_libraries.CASES)
def test_libraries(tf, name):
    check(run(tf, tf1_libraries.CASES[name]), name, tf1_libraries.__file__)
