"""Decides which steps are folded, and cuts the others into plans."""

from collections.abc import Collection, Iterable, Sequence

from anygpu._programs.steps import Key, Need, Step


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
    """The steps that the host runs since a compiled one needs their values."""

    def __init__(
        self, steps: Sequence[Step], constants: Collection[Key], host_inputs: Collection[Key]
    ) -> None:
        between_plans = [key for step in steps if not step.is_compiled for key in step.outputs]
        constant = _foldable(steps, constants)
        on_host = _foldable(steps, [*constants, *host_inputs, *between_plans])
        self.when_tracing: set[Step] = set()
        self.in_each_run: set[Step] = set()
        self.required: set[Key] = set()
        welcome: set[Key] = set()
        for step in reversed(steps):
            is_required = not self.required.isdisjoint(step.outputs)
            if step in constant and (is_required or not welcome.isdisjoint(step.outputs)):
                self.when_tracing.add(step)
                self.required.update(step.reads)
            elif step in on_host and is_required:
                self.in_each_run.add(step)
                self.required.update(step.reads)
            elif step.is_compiled:
                self.required.update(key for key, need in step.pairs if need is Need.HOST)
                welcome.update(key for key, need in step.pairs if need is Need.EITHER)


def host_groups(steps: Iterable[Step]) -> list[list[Step]]:
    """Arithmetic that follows other arithmetic joins it. Any other step stands alone."""
    groups: list[list[Step]] = []
    made: set[Key] = set()
    for step in steps:
        must_read = any(need is Need.HOST and key in made for key, need in step.pairs)
        if must_read or not (groups and step.is_compiled and groups[-1][0].is_compiled):
            groups.append([])
            made.clear()
        groups[-1].append(step)
        made.update(step.outputs)
    return groups


def levels_of(steps: Sequence[Step], folding: Folding) -> dict[Step, int]:
    """The steps of an odd level make one plan. The host runs those of an even one."""
    makers = {key: step for step in steps for key in step.outputs}

    def is_traced(step: Step) -> bool:
        return step in folding.when_tracing or (
            step.is_compiled and step not in folding.in_each_run
        )

    def distances(step: Step) -> Iterable[tuple[Step, int]]:
        for key, need in step.pairs:
            if maker := makers.get(key):
                must_read = need is Need.HOST and maker not in folding.when_tracing
                yield maker, int(must_read and is_traced(maker))
        yield from ((earlier, 0) for earlier in step.after)

    levels: dict[Step, int] = {}
    for step in steps:
        least = max((levels.get(maker, 0) + gap for maker, gap in distances(step)), default=0)
        levels[step] = least + (least % 2 != is_traced(step))

    # Work that can wait joins the last plan that it may, so that a cut splits off little.
    last = max((level for level in levels.values() if level % 2), default=1)
    latest = dict.fromkeys(steps, last)
    for step in reversed(steps):
        if is_traced(step):
            levels[step] = latest[step] - (latest[step] % 2 == 0)
        for maker, gap in distances(step):
            if maker in latest:
                latest[maker] = min(latest[maker], levels[step] - gap)
    return levels
