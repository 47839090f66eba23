import anygpu.torch  # noqa: F401
import pytest
import torch


@pytest.fixture(autouse=True)
def seeded_and_idle_afterwards():
    """pytest removes a variable after each test. That aborts PoCL if it is starting its linker."""
    torch.manual_seed(0)
    yield
    torch.anygpu.synchronize()
