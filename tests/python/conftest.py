import zlib

import anygpu as ag
import numpy as np
import pytest


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, default=40, help="seeded cases for each property")
    parser.addoption("--fuzz-seconds", type=float, default=0, help="go on with random programs")


@pytest.fixture(autouse=True)
def idle_device_afterwards():
    """pytest removes a variable after each test. That aborts PoCL if it is starting its linker."""
    yield
    ag.default_device().synchronize()


@pytest.fixture
def cases(request):
    """Generators, seeded by the test's name. A failure's output names the last one."""

    def generators():
        for number in range(request.config.getoption("--cases")):
            print(f"case {number}")
            yield np.random.default_rng([zlib.crc32(request.node.name.encode()), number])

    with np.errstate(all="ignore"):
        yield generators()


@pytest.fixture
def rng():
    return np.random.default_rng(0)
