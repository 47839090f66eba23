import anygpu.keras  # noqa: F401
import keras
import pytest


@pytest.fixture(autouse=True)
def fresh_keras():
    keras.utils.set_random_seed(1)
    yield
    keras.config.set_dtype_policy("float32")
