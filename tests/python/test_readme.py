import re
from pathlib import Path

import pytest
from drawing import run_python

README = Path(__file__).resolve().parents[2] / "README.md"
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
_, KERAS_PROGRAM, ARRAY_PROGRAM = re.findall(r"```python\n(.*?)```", README.read_text(), re.DOTALL)
WITHOUT_DOWNLOADS = f"""
import anygpu.keras
from keras.src.datasets import fashion_mnist
fashion_mnist.get_file = lambda fname, **options: "{FASHION_MNIST.as_posix()}/" + fname
"""


@pytest.mark.skipif(not FASHION_MNIST.is_dir(), reason="Fashion-MNIST is not installed")
def test_the_keras_program_learns():
    output = run_python("-c", WITHOUT_DOWNLOADS + KERAS_PROGRAM)
    assert float(re.findall(r"val_accuracy: ([\d.]+)", output)[-1]) > 0.8


def test_the_array_program_runs():
    check = "print(bool(ag.allclose(gradient, x.sum(0), atol=1e-3)))"
    assert run_python("-c", ARRAY_PROGRAM + check) == "True\n"
