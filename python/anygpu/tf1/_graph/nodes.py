"""Operations and their tensors."""

import dataclasses
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple, NoReturn

from anygpu._partitioning.steps import Need
from anygpu.tf1._graph.dtypes import DType
from anygpu.tf1._graph.graph import Graph, _exporter, get_default_graph, get_default_session
from anygpu.tf1._graph.shapes import TensorShape

_PACKAGE = str(Path(__file__).parents[2])
LARGEST_FOLDED = 64
# Takes an operation and a gradient for each output, and returns one or None for each input.
GradientRule = Callable[..., Any]


@dataclasses.dataclass(slots=True)
class Kernel:
    """The function behind an operation. The flags mean the same as in a Step."""

    function: Callable[..., Sequence[Any]]
    needs: Sequence[Need]
    is_compiled: bool = True
    has_effect: bool = False
    takes_batches: Callable[..., bool] | None = None
    has_gradient: bool = True
    # Maps the index of each input that it assigns to, to that of the output with the new value.
    writes: dict[int, int] = dataclasses.field(default_factory=dict)
    # For a gradient, the forward operation. Its first inputs get the values that this one read.
    mirrors: "Operation | None" = None
    # For a source of records, a function that reads a given number at once, or fewer at the end.
    take: Callable[..., Sequence[Any]] | None = None


class Shortcut(NamedTuple):
    """An equivalent of an operation's result that does not need the `skipped` tensors."""

    result: "Tensor"
    skipped: Sequence["Tensor"]


def _callers_line() -> str:
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""


def _session_for(session: Any) -> Any:
    if not (session := session or get_default_session()):
        raise ValueError("there is no default session; pass session=, or use `with tf.Session():`")
    return session


class Operation:
    """A node of the graph. Constants, placeholders and variables have no kernel."""

    def __init__(
        self,
        kind: str,
        name: str | None,
        inputs: Sequence["Tensor"] = (),
        kernel: Kernel | None = None,
        control_inputs: Sequence["Operation"] = (),
    ) -> None:
        graphs = {each.graph for each in inputs} | {each.graph for each in control_inputs}
        if len(graphs) > 1:
            raise ValueError(f"{kind}: its inputs belong to different graphs")
        self.graph: Graph = graphs.pop() if graphs else get_default_graph()
        self.kind, self.inputs, self.kernel = kind, tuple(inputs), kernel
        self.type = kind  # what scripts see. An imported operation shows its node's
        self.name = self.graph.unique_name(name or kind)
        self.number = self.graph.next_number()
        self.line = _callers_line()
        self.outputs: list[Tensor] = []
        # For gradients, shortcuts and the exporter: what the kernel takes besides tensors.
        self.attributes: dict[str, Any] = {}
        self.arguments: Sequence[Any] = self.inputs  # the inputs, and then any settings
        self.gradient_name = self.graph.scopes.gradient_names.get(kind)
        self.gradient_rule: GradientRule | None = None
        self.gradient_call = self.graph.scopes.gradient_call
        self.shortcut: Shortcut | None = None
        self.control_inputs = [*self.graph.scopes.control_inputs, *control_inputs]
        self.device = ""
        self.graph._apply_device_functions(self)
        self.graph.register(self)

    def _set_device(self, device: Any) -> None:
        self.device = device if isinstance(device, str) else device.to_string()

    @property
    def node_def(self) -> Any:
        return _exporter().node_def_of(self)

    def get_attr(self, name: str) -> Any:
        return _exporter().attribute_of(self, name)

    @property
    def may_fold(self) -> bool:
        kernel = self.kernel
        is_pure = kernel is not None and not (kernel.has_effect or kernel.writes)
        return is_pure and all(output.is_small for output in self.outputs)

    def replacement(self, is_needed: Callable[["Tensor"], bool]) -> "Tensor | None":
        """Returns the shortcut's result, or None if there is none or it skips a needed tensor."""
        if self.shortcut is None or any(map(is_needed, self.shortcut.skipped)):
            return None
        return self.shortcut.result

    def values(self) -> tuple["Tensor", ...]:
        return tuple(self.outputs)

    def run(self, feed_dict: Any = None, session: Any = None) -> None:
        _session_for(session).run(self, feed_dict)

    def __repr__(self) -> str:
        return f"<tf.Operation '{self.name}' type={self.type}>"


def _function(name: str) -> Callable[..., "Tensor"]:
    """Looks up a tf function late, because the modules that define them import this one."""
    function: Callable[..., Tensor] = getattr(sys.modules["anygpu.tf1"], name)
    return function


def _unary(name: str, label: str | None = None) -> Callable[..., "Tensor"]:
    return lambda self, *others: _function(name)(self, *others, name=label)


def _binary(name: str, label: str | None = None) -> tuple[Callable[..., "Tensor"], ...]:
    return _unary(name, label), lambda self, other: _function(name)(other, self, name=label)


class TensorLike:
    """A tensor, or a composite of tensors that can be converted to one."""

    __array_ufunc__ = None  # makes NumPy defer `array * tensor` to this class
    graph: Graph
    dtype: DType

    def to_tensor(self) -> "Tensor":
        raise NotImplementedError

    def fetches(self) -> Any:
        """Returns its tensors, in the structure that Session.run returns for it."""
        raise NotImplementedError

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        return _session_for(session).run(self, feed_dict)

    def feeds(self, value: Any) -> dict["Tensor", Any]:
        """Maps each of its tensors to an array, given a value in the structure of fetches()."""
        raise NotImplementedError

    __add__, __radd__ = _binary("add", "add")
    __sub__, __rsub__ = _binary("subtract", "sub")
    __mul__, __rmul__ = _binary("multiply", "mul")
    __truediv__, __rtruediv__ = _binary("truediv", "truediv")
    __div__, __rdiv__ = _binary("div", "div")
    __floordiv__, __rfloordiv__ = _binary("floordiv", "floordiv")
    __mod__, __rmod__ = _binary("mod", "mod")
    __pow__, __rpow__ = _binary("pow", "pow")
    __matmul__, __rmatmul__ = _binary("matmul", "matmul")
    __and__, __rand__ = _binary("logical_and", "and")
    __or__, __ror__ = _binary("logical_or", "or")
    __xor__, __rxor__ = _binary("logical_xor", "xor")
    __lt__, __le__ = _unary("less"), _unary("less_equal")
    __gt__, __ge__ = _unary("greater"), _unary("greater_equal")
    __neg__, __abs__, __invert__ = _unary("negative"), _unary("abs"), _unary("logical_not")


class Tensor(TensorLike):
    def __init__(self, op: Operation, dtype: DType, shape: Any) -> None:
        self.op, self.dtype, self.shape = op, dtype, TensorShape(shape)
        self.graph = op.graph
        self.value_index = len(op.outputs)
        op.outputs.append(self)
        self.constant: Any = None
        self.imported_name: str | None = None  # if one node has become several operations
        self.tensor_array: Any = None  # the handle of the TensorArray whose flow this is
        self.examples: tuple[Any, ...] | None = None  # see inference.py
        # Whether it depends on more than constants, shapes and feeds.
        pairs = zip(op.inputs, op.kernel.needs, strict=True) if op.kernel else ()
        self.varies: bool = any(x.varies and need is not Need.SHAPE for x, need in pairs)
        self.varies |= op.kernel is not None and op.kernel.has_effect

    @property
    def name(self) -> str:
        return self.imported_name or f"{self.op.name}:{self.value_index}"

    @property
    def device(self) -> str:
        return self.op.device

    @property
    def is_small(self) -> bool:
        """Whether it may be constant-folded.

        An integer vector of unknown length is usually a shape.
        """
        count = self.shape.num_elements()
        if self.tensor_array is not None or self.op.kind.startswith("TensorArray"):
            return self.op.kind == "TensorArraySize"
        if count is None:
            return not self.dtype.is_floating and (self.shape.rank or 0) <= 1
        return count <= LARGEST_FOLDED

    def to_tensor(self) -> "Tensor":
        return self

    def fetches(self) -> Any:
        return self

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        self.shape = self.shape.merge_with(shape)

    def consumers(self) -> list[Operation]:
        return [op for op in self.graph.get_operations() if self in op.inputs]

    def __getitem__(self, key: Any) -> "Tensor":
        return _function("_subscript")(self, key)

    def __iter__(self) -> Iterator["Tensor"]:
        if not self.shape.sizes or self.shape.sizes[0] is None:
            raise TypeError(f"cannot iterate over {self}; use tf.map_fn")
        return (self[i] for i in range(self.shape.sizes[0]))

    def __bool__(self) -> NoReturn:
        raise TypeError(f"{self} has no value until it is run; use tf.cond, or `is not None`")

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError(
            f"{self} has no value until it is run, so neither NumPy nor Keras 3 can take it. For "
            "tf.keras layers that do: pip install 'anygpu[keras2]'"
        )

    def __str__(self) -> str:
        shape = f", shape={self.shape}" if self.shape else ""
        return f'Tensor("{self.name}"{shape}, dtype={self.dtype.name})'

    def __repr__(self) -> str:
        kind = type(self).__name__
        return f"<tf.{kind} '{self.name}' shape={self.shape} dtype={self.dtype.name}>"


class State(Tensor):
    """A value that a session keeps from run to run."""

    def __init__(self, op: Operation, dtype: DType, shape: Any) -> None:
        super().__init__(op, dtype, shape)
        self.varies = True
        self.initializer: Operation | None = None

    def first_value(self) -> Any:
        """Returns the initial value of state that needs no initializer, and otherwise None."""
        return None
