"""Lowers operations that mutate variables to pure steps.

An operation reads the value that a variable had at the start of the run, unless it depends on an
assignment to that variable. Assignments run in the order in which they were built, unless that
would lose an update.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from anygpu._partitioning.partitioner import Partitioner
from anygpu._partitioning.steps import Key, Need, Step
from anygpu.tf1._graph.nodes import Kernel, Operation, State, Tensor

Writes = dict[Tensor, Tensor]  # for each state, the tensor that holds its value
_PASS_ON = Kernel(lambda x: [x], [Need.DEVICE])


def _sources(op: Operation, is_needed: Callable[[Any], bool]) -> Sequence[Tensor]:
    replacement = op.replacement(is_needed)
    return op.inputs if replacement is None else [replacement]


def ancestors(
    targets: Iterable[Tensor | Operation],
    is_given: Callable[[Any], bool],
    is_needed: Callable[[Any], bool] | None = None,
) -> list[Operation]:
    """Returns the operations that the targets depend on, oldest first, up to those that are given.

    It follows a shortcut unless that skips a needed tensor. By default the given ones are needed.
    """
    found: set[Operation] = set()
    waiting = list(targets)
    while waiting:
        each = waiting.pop()
        op = each.op if isinstance(each, Tensor) else each
        if op not in found and not is_given(each):
            found.add(op)
            waiting += [*_sources(op, is_needed or is_given), *op.control_inputs]
    return sorted(found, key=lambda op: op.number)


def _updated_by(op: Operation) -> list[Tensor]:
    """Returns the variables that op updates from their old values, as an optimizer does."""
    if op.kernel is None or op.kind == "Assign":
        return []
    return [op.inputs[i] for i in op.kernel.writes]


def _without_lost_updates(
    operations: list[Operation], is_given: Callable[[Any], bool]
) -> list[Operation]:
    """Moves an assignment such as x = clip(x) before an independent update, which it would undo."""
    updated: set[Tensor] = set()
    after_updates: set[Operation] = set()
    early: list[Operation] = []
    for op in operations:
        earlier = [*(x.op for x in op.inputs), *op.control_inputs]
        if _updated_by(op) or not after_updates.isdisjoint(earlier):
            updated.update(_updated_by(op))
            after_updates.add(op)
        elif op.kind == "Assign" and op.inputs[0] in updated:
            variable, value = op.inputs
            if any(variable in each.inputs for each in ancestors([value], is_given)):
                early.append(op)
    return list(dict.fromkeys([*ancestors(early, is_given), *operations]))


def _latest(candidates: list[Writes], order: dict[Operation, int]) -> Writes:
    distinct = list({id(each): each for each in candidates if each}.values())
    if len(distinct) == 1:
        return distinct[0]
    pairs = [pair for each in distinct for pair in each.items()]
    return dict(sorted(pairs, key=lambda pair: order[pair[1].op]))


class Lowering:
    def __init__(
        self, targets: Sequence[Tensor | Operation], is_given: Callable[[Any], bool]
    ) -> None:
        self.operations = _without_lost_updates(ancestors(targets, is_given), is_given)
        self.inputs: dict[Tensor, None] = {}  # feeds, placeholders and state, in order
        self.written: Writes = {}
        self._is_given = is_given
        self._order = {op: index for index, op in enumerate(self.operations)}
        self._steps: list[Step] = []
        self._constants: dict[Key, Any] = {}
        self._initialized: Writes = {}
        self._seen: dict[Operation, Writes] = {}
        self._effects: dict[Operation, frozenset[Step]] = {}
        self._resolved: dict[Operation, list[Tensor]] = {}
        for op in self.operations:
            self._add(op)

    def partitioned(
        self, outputs: Sequence[Tensor], is_on_host: Callable[[Tensor], bool]
    ) -> Partitioner:
        """Returns a Partitioner for `outputs`, and then the new values of the `written` state."""
        keys = [self._use(x if self._is_fed(x) else self.written.get(x, x)) for x in outputs]
        on_host = set(filter(is_on_host, self.inputs))
        return Partitioner(self._steps, [*keys, *self.written.values()], self._constants, on_host)

    def _is_fed(self, x: Tensor) -> bool:
        return self._is_given(x) and not isinstance(x, State)

    def _updated(self, state: Tensor) -> Any:
        """Returns the key of the value that an update of the state starts from."""
        return self.written.get(state, state)

    def _add_step(self, op: Operation, step: Step, written: Sequence[Tensor]) -> None:
        self._steps.append(step)

    def _use(self, x: Any) -> Any:
        if not isinstance(x, Tensor):
            return x
        if x.constant is not None and not self._is_given(x):
            self._constants[x] = x.constant
        elif x.op.kernel is None or self._is_given(x):
            self.inputs[x] = None
        return x

    def _add(self, op: Operation) -> None:
        sources = _sources(op, self._is_given)
        earlier = [*(x.op for x in sources), *op.control_inputs]
        seen = self._seen[op] = _latest([self._seen.get(each, {}) for each in earlier], self._order)
        effects = frozenset().union(*(self._effects.get(each, ()) for each in earlier))
        self._effects[op] = effects
        kernel = op.kernel if sources is op.inputs else _PASS_ON
        if kernel is None:
            return
        # An assignment that ignores the old value also works on an uninitialized variable.
        needs = [
            None if i in kernel.writes and n is Need.SHAPE else n
            for i, n in enumerate(kernel.needs)
        ]
        inputs = [
            self._updated(x)
            if i in kernel.writes and needs[i]
            else seen.get(x, self._initialized.get(x, x))
            for i, x in enumerate(sources)
        ]
        if kernel.mirrors in self._resolved:
            inputs[: len(kernel.mirrors.inputs)] = self._resolved[kernel.mirrors]
        if kernel is op.kernel:
            self._resolved[op] = inputs
        step = Step(
            f'{op.kind} "{op.name}", which was built at {op.line}',
            kernel.function,
            [self._use(x) for x, need in zip(inputs, needs, strict=True) if need],
            [need for need in needs if need],
            [object() if self._is_given(x) else x for x in op.outputs],
            kernel.is_compiled,
            op.may_fold,
            kernel.has_effect,
            kernel.takes_batches,
            tuple(effects) if kernel.has_effect else (),
        )
        writes = {op.inputs[i]: op.outputs[j] for i, j in kernel.writes.items()}
        self._add_step(op, step, list(writes))
        if kernel.has_effect:
            self._effects[op] = frozenset([step])
        if writes:
            self.written.update(writes)
            self._seen[op] = seen | writes
            for x, new in writes.items():
                if isinstance(x, State) and x.initializer is op:
                    self._initialized[x] = new
