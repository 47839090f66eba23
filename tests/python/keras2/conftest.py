"""These tests are a suite of their own, with Keras 2.2.4 on the path in place of Keras 3."""

import importlib
import os
import sys

import pytest

if "ANYGPU_TEST_PACKAGES" not in os.environ:
    collect_ignore_glob = ["test_*.py"]


def imported_over(backend):
    """Keras chooses its backend when it is imported, so another one needs a new import."""
    from anygpu.keras import _switch

    if "keras" in sys.modules and sys.modules["keras"].backend.backend() != backend:
        for name in [name for name in sys.modules if name.startswith("keras")]:
            del sys.modules[name]
    with _switch.backend_named(backend):
        return importlib.import_module("keras")


@pytest.fixture(scope="module", params=["theano", "tensorflow"])
def keras(request):
    module = imported_over(request.param)
    assert (module.__version__, module.backend.backend()) == ("2.2.4", request.param)
    return module


@pytest.fixture(scope="module", params=["tensorflow"])
def tf(request):
    imported_over(request.param)
    return importlib.import_module("tensorflow")
