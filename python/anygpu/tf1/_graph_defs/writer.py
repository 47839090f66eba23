"""Writes the nodes of a GraphDef, with the attributes that give their types."""

import contextlib
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from anygpu._messages import NodeDef
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import host_array
from anygpu.tf1._graph_defs import attributes
from anygpu.tf1._graph_defs.signatures import ONE_TYPE, SIGNATURES, Signature


class Output(NamedTuple):
    """A tensor of the GraphDef."""

    node: str
    number: int
    dtype: Any
    is_reference: bool = False  # it can be assigned to

    def __str__(self) -> str:
        return f"{self.node}:{self.number}" if self.number else self.node


class Context:
    """The whole graph, a branch or a loop's frame. `enter` brings in an outer tensor."""

    def __init__(
        self, outer: "Context | None" = None, enter: Callable[[Output], Output] | None = None
    ) -> None:
        self.outer, self._enter = outer, enter
        self.outputs: dict[Hashable, Output] = {}
        self.nodes: dict[Hashable, str] = {}  # for control inputs
        self.pivot: str | None = None  # a node that runs only if the branch or the step does
        self.guarded: set[str] = set()  # nodes that wait for the pivot, or for a Switch

    def __getitem__(self, key: Hashable) -> Output:
        if key not in self.outputs and self.outer is not None and self._enter is not None:
            self.outputs[key] = self._enter(self.outer[key])
        return self.outputs[key]


def _roles(signature: Signature, count: int) -> list[str]:
    """Returns the signature's entry for each of that many inputs."""
    roles = signature.inputs
    at = next((i for i, role in enumerate(roles) if role.endswith(("*", "[]"))), len(roles) - 1)
    return [*roles[:at], *[roles[at]] * (count - len(roles) + 1), *roles[at + 1 :]][:count]


class Writer:
    def __init__(self, taken: set[str]) -> None:
        self.nodes: list[Any] = []
        self.output_counts: dict[str, int] = {}
        self.context, self._taken = Context(), taken
        self.stem, self._device = "", ""
        self._controls: Sequence[str] = ()

    def unique_name(self, stem: str) -> str:
        names = itertools.chain([stem], (f"{stem}_{i}" for i in itertools.count(1)))
        self._taken.add(name := next(each for each in names if each not in self._taken))
        return name

    @contextlib.contextmanager
    def within(
        self,
        context: Context,
        stem: str | None = None,
        device: str = "",
        controls: Sequence[str] = (),
    ) -> Iterator[None]:
        """New nodes belong to that context, and are named after the stem."""
        outer = self.context, self.stem, self._device, self._controls
        self.context, self.stem, self._device, self._controls = (
            context,
            stem or self.stem,
            device or self._device,
            controls,
        )
        try:
            yield
        finally:
            self.context, self.stem, self._device, self._controls = outer

    def node(
        self,
        kind: str,
        inputs: Sequence[Output],
        outputs: Sequence[Any],
        name: str | None = None,
        after: Sequence[str] = (),
        /,
        **settings: Any,
    ) -> list[Output]:
        """Adds a node with exactly these attributes. `outputs` are types."""
        name, context = name or self.unique_name(f"{self.stem}/{kind}"), self.context
        controls = [*self._controls, *after]
        if context.pivot and context.guarded.isdisjoint(x.node for x in inputs):
            controls.append(context.pivot)
        context.guarded.add(name)
        self.output_counts[name] = len(outputs)
        self.nodes.append(
            NodeDef(
                name=name,
                op=kind,
                input=[*map(str, inputs), *(f"^{each}" for each in dict.fromkeys(controls))],
                device=self._device,
                attr={key: attributes.encoded(x) for key, x in settings.items() if x is not None},
            )
        )
        return [Output(name, i, dtype) for i, dtype in enumerate(outputs)]

    def constant(self, value: Any, dtype: Any = None, name: str | None = None) -> Output:
        is_empty = isinstance(value, list) and not value
        array = host_array(value, dtypes.int32 if is_empty and dtype is None else dtype)
        own = dtype or dtypes.as_dtype(array.dtype)
        return self.node("Const", [], [own], name, **attributes.of_constant(array, own))[0]

    def add(
        self, kind: str, inputs: Sequence[Any], outputs: Sequence[Any], /, **settings: Any
    ) -> list[Output]:
        """Adds a node by its signature. Inputs may be Python values, and are cast to fit."""
        signature = SIGNATURES.get(kind, ONE_TYPE)
        roles = _roles(signature, len(inputs))
        types: dict[str, Any] = {role: [] for role in signature.inputs if role.endswith("[]")}
        types |= {key: settings[key] for key in roles if key in settings}
        pairs = list(zip(roles, inputs, strict=True))
        for role, x in pairs:
            if isinstance(x, Output):
                types.setdefault(role, x.dtype)
        given = [self._fitted(x, role, types, kind in SIGNATURES) for role, x in pairs]
        types |= dict(zip(signature.outputs, outputs, strict=False))
        repeated = [role for role in signature.inputs if role.endswith("*")]
        counts = {"N": roles.count(repeated[-1])} if repeated else {}
        named = {
            role.rstrip("*[]"): x
            for role, x in types.items()
            if role[0] != "_" and not hasattr(dtypes, role)
        }
        return self.node(kind, given, outputs, **named | counts | settings)

    def _fitted(self, x: Any, role: str, types: dict[str, Any], may_cast: bool) -> Output:
        is_free = role[0] == "_" or role.endswith("[]")
        wanted = None if is_free else getattr(dtypes, role, None) or types.get(role)
        fitted = x if isinstance(x, Output) else self.constant(x, wanted)
        if role.endswith("[]"):
            types[role].append(fitted.dtype)
        elif wanted is None:
            types[role] = fitted.dtype
        elif may_cast and fitted.dtype is not wanted:
            return self.add("Cast", [fitted], [wanted])[0]
        return fitted

    def named(self, results: Sequence[Output], name: str, first: int) -> list[Output]:
        """Makes the results the outputs of a node of that name. Nodes from `first` on are new."""
        last = self.nodes[-1] if len(self.nodes) > first else None
        if last is None or any((x.node, x.number) != (last.name, i) for i, x in enumerate(results)):
            kind = "Identity" if len(results) == 1 else "IdentityN" if results else "NoOp"
            results = self.add(kind, results, [x.dtype for x in results])
            last = self.nodes[-1]
        self.output_counts[name], last.name = self.output_counts[last.name], name
        self.context.guarded.add(name)
        return [x._replace(node=name) for x in results]
