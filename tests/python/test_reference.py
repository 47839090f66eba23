"""The signatures and docstrings of the public names, and the page that is made from them."""

import importlib.util
import inspect
import pickle
import pydoc
from pathlib import Path

import anygpu as ag
import numpy as np
import pytest

_spec = importlib.util.spec_from_file_location(
    "reference", Path(__file__).resolve().parents[2] / "scripts/reference.py"
)
reference = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(reference)


def public_objects():
    """All that a user can reach without an underscore, also what the page leaves out."""
    for module in reference.modules():
        for name, each in vars(module).items():
            is_ours = str(getattr(each, "__module__", "")).startswith("anygpu")
            if name.startswith("_") or not (is_ours and callable(each)):
                continue
            yield f"{module.__name__}.{name}", each
            if inspect.isclass(each):
                for member, value in reference.public_members(each).items():
                    yield f"{module.__name__}.{name}.{member}", value


def has_docstring(each):
    # A NamedTuple or a dataclass without one gets its signature as its docstring.
    return bool(each.__doc__) and not each.__doc__.startswith(f"{getattr(each, '__name__', '')}(")


def has_signature(each):
    if isinstance(each, property) or (inspect.isclass(each) and issubclass(each, Exception)):
        return True
    try:
        names = list(inspect.signature(each).parameters)
    except ValueError:
        return False
    return not inspect.isroutine(each) or not {"args", "kwargs", "arg", "arg0"} & set(names)


def test_every_public_name_has_a_docstring_and_a_signature():
    objects = dict(public_objects())
    assert {"anygpu.sin", "anygpu.Array.sum", "anygpu.linalg.inv"} <= objects.keys()
    assert [name for name, each in objects.items() if not has_docstring(each)] == []
    assert [name for name, each in objects.items() if not has_signature(each)] == []
    assert all(module.__doc__ for module in reference.modules())


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (ag.sum, "(x, axis=None, *, keepdims=False, dtype=None)"),
        (ag.isclose, "(a, b, rtol=1e-05, atol=1e-08, equal_nan=False)"),
        (ag.linalg.matmul, "(x1, x2)"),
        (ag.nn.elu, "(x, alpha=1.0)"),
        (ag.devices, "()"),
        (ag.Device, "(name)"),
        (ag.zeros(1).sum, "(axis=None, *, keepdims=False, dtype=None)"),
        (ag.zeros(1).add_at, "(key, values)"),
        (ag.zeros(1).to_device, "(device, /, *, stream=None)"),
    ],
)
def test_signatures_have_the_real_names_kinds_and_defaults(function, expected):
    assert reference.parameters(function) == expected


def test_help_shows_the_signature_and_the_docstring():
    text = pydoc.render_doc(ag.top_k, renderer=pydoc.plaintext)
    assert "top_k(x: 'ArrayLike', k: 'int', axis: 'int' = -1)" in text
    assert "largest values" in text
    package = pydoc.render_doc(ag, renderer=pydoc.plaintext)
    assert "top_k(x" in package
    assert "value_and_grad(function" in package


@pytest.mark.parametrize(
    "function",
    [ag.sum, ag.arccos, ag.clip, ag.linalg.outer, ag.linalg.inv, ag.nn.relu, ag.Array.mean],
)
def test_functions_can_be_pickled(function):
    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize("function", [ag.negative, ag.nn.relu, ag.nn.gelu, ag.linalg.inv])
def test_a_function_does_not_become_a_method(function):
    class Layer:
        activation = function

    x = ag.asarray([[2.0, -1.0], [0.5, 3.0]])
    assert Layer().activation(x).tolist() == function(x).tolist()
    assert ag.jit(Layer().activation)(x).tolist() == ag.jit(function)(x).tolist()


def test_numpys_functions_can_call_the_methods():
    x = ag.asarray([[1.0, 5.0], [3.0, 2.0]])
    assert np.sum(x).item() == 11
    assert np.max(x, axis=0).tolist() == [3, 5]


def test_the_page_is_up_to_date():
    is_current = reference.PAGE.read_text(encoding="utf-8") == reference.page()
    assert is_current, f"docs/reference.md is out of date. To renew it, run: {reference.COMMAND}"
