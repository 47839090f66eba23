"""Decides which steps are constant-folded, and assigns the others to partitions."""

from collections.abc import Collection, Iterable, Sequence

from anygpu._partitioning.steps import Key, Need, Step


def live_steps(steps: Sequence[Step], outputs: Iterable[Key]) -> list[Step]:
    used, live = set(outputs), []
    for step in reversed(steps):
        if step.has_effect or not used.isdisjoint(step.outputs):
            used.update(step.inputs)
            live.append(step)
    return live[::-1]


def _foldable(steps: Sequence[Step], known: Iterable[Key]) -> set[Step]:
    keys, found = set(known), set()
    for step in steps:
        if step.may_fold and keys.issuperset(step.reads):
            keys.update(step.outputs)
            found.add(step)
    return found


class Folding:
    """Finds the steps that the host computes, because a compiled step needs their values there.

    Those `when_tracing` depend only on constants and shapes. Those `in_each_run` also depend on
    inputs. `required` has the values that must be on the host.
    """

    def __init__(
        self, steps: Sequence[Step], constants: Collection[Key], host_inputs: Collection[Key]
    ) -> None:
        between_plans = [key for step in steps if not step.is_compiled for key in step.outputs]
        constant = _foldable(steps, constants)
        on_host = _foldable(steps, [*constants, *host_inputs, *between_plans])
        self.when_tracing: set[Step] = set()
        self.in_each_run: set[Step] = set()
        self.required: set[Key] = set()
        preferred: set[Key] = set()
        for step in reversed(steps):
            is_required = not self.required.isdisjoint(step.outputs)
            if step in constant and (is_required or not preferred.isdisjoint(step.outputs)):
                self.when_tracing.add(step)
                self.required.update(step.reads)
            elif step in on_host and is_required:
                self.in_each_run.add(step)
                self.required.update(step.reads)
            elif step.is_compiled:
                self.required.update(step.host_reads)
                preferred.update(key for key, need in step.pairs if need is Need.EITHER)


def host_groups(steps: Iterable[Step]) -> list[list[Step]]:
    """Groups consecutive folded steps. Every other step on the host is a group of its own."""
    groups: list[list[Step]] = []
    made: set[Key] = set()
    for step in steps:
        must_read = not made.isdisjoint(step.host_reads)
        if must_read or not (groups and step.is_compiled and groups[-1][0].is_compiled):
            groups.append([])
            made.clear()
        groups[-1].append(step)
        made.update(step.outputs)
    return groups


def levels_of(steps: Sequence[Step], folding: Folding) -> dict[Step, int]:
    """Numbers the partitions. An odd level is compiled, and the host runs an even one."""
    producers = {key: step for step in steps for key in step.outputs}

    def is_traced(step: Step) -> bool:
        return step in folding.when_tracing or (
            step.is_compiled and step not in folding.in_each_run
        )

    def distances(step: Step) -> Iterable[tuple[Step, int]]:
        for key, need in step.pairs:
            if producer := producers.get(key):
                must_read = need is Need.HOST and producer not in folding.when_tracing
                yield producer, int(must_read and is_traced(producer))
        yield from ((earlier, 0) for earlier in step.after)

    levels: dict[Step, int] = {}
    for step in steps:
        least = max((levels.get(producer, 0) + gap for producer, gap in distances(step)), default=0)
        levels[step] = least + (least % 2 != is_traced(step))

    # Schedule traced steps as late as possible, so that most of them stay in one partition.
    last = max((level for level in levels.values() if level % 2), default=1)
    latest = dict.fromkeys(steps, last)
    for step in reversed(steps):
        if is_traced(step):
            levels[step] = latest[step] - (latest[step] % 2 == 0)
        for producer, gap in distances(step):
            if producer in latest:
                latest[producer] = min(latest[producer], levels[step] - gap)
    return levels
