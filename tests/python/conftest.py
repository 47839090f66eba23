import zlib

import numpy as np
import pytest


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, default=40, help="seeded cases for each property")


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
