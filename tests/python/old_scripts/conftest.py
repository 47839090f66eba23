import pytest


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
