import pytest
from anygpu._partitioning import partitions


@pytest.fixture
def tf():
    import anygpu.tf1

    anygpu.tf1.reset_default_graph()
    return anygpu.tf1


@pytest.fixture
def theano():
    import anygpu.theano

    anygpu.theano.config.floatX = "float32"
    return anygpu.theano


@pytest.fixture
def traces(monkeypatch):
    """It gets an entry for each plan that is compiled."""
    found, trace = [], partitions.trace
    monkeypatch.setattr(partitions, "trace", lambda *given: found.append(1) or trace(*given))
    return found
