"""What the rules for exporting share."""

from collections.abc import Sequence
from typing import Any

from anygpu.tf1._graph import inference
from anygpu.tf1._graph.nodes import Operation, Tensor


def node(
    kind: str, inputs: Sequence[Any], models: Sequence[Tensor], /, **settings: Any
) -> list[Tensor]:
    """Adds an operation that is written as it is. Its outputs have the models' types and shapes."""
    op = Operation("Node", None, [x for x in inputs if isinstance(x, Tensor)])
    op.arguments = inputs
    op.attributes.update(type=kind, settings=settings)
    return [Tensor(op, x.dtype, x.shape) for x in models]


def like(op: Operation, kind: str, /, *inputs: Any, **settings: Any) -> list[Tensor]:
    """Adds a node that has op's outputs."""
    return node(kind, inputs, op.outputs, **settings)


def untyped(outputs: list[Tensor]) -> list[Tensor]:
    """Marks a node whose settings include the attributes for its types."""
    outputs[0].op.attributes["is_typed"] = False
    return outputs


def known(setting: Any) -> Any:
    """Returns the value of what TensorFlow takes as an attribute."""
    if (value := inference.known_value(setting)) is None:
        raise NotImplementedError
    return value


def rank_of(x: Tensor) -> int:
    if x.shape.rank is None:
        raise NotImplementedError
    return x.shape.rank
