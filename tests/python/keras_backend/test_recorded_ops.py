"""Every operation and argument gives what it gives on Keras's JAX backend."""

import functools
import json

import pytest
import recorded_ops
from keras import ops

pytestmark = pytest.mark.skipif(not hasattr(ops, "grad"), reason="the cases need Keras 3.16")


@functools.cache
def recorded():
    return json.loads(recorded_ops.EXPECTED.read_text()), recorded_ops.names()


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
@pytest.mark.parametrize("line", recorded_ops.LINES, ids=lambda line: line[:40])
def test_a_line_of_cases(line):
    expected, names = recorded()
    for case, wanted in zip(recorded_ops.cases_in(line), expected[line], strict=True):
        recorded_ops.check(recorded_ops.digest(eval(case, names)), wanted, case)
