"""Runs parts of a graph, and keeps its variables on the device."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeVar

import numpy as np

import anygpu as ag
from anygpu._checks import verify
from anygpu._front_ends import ThreadState, say_once
from anygpu._partitioning.steps import is_deferred, on_host
from anygpu.tf1._graph import devices, dtypes, errors, tapes
from anygpu.tf1._graph.building import host_array
from anygpu.tf1._graph.graph import Graph, defaults, get_default_graph
from anygpu.tf1._graph.nodes import Operation, State, Tensor, TensorLike
from anygpu.tf1._graph.updates import SessionLowering, Update

Resource = TypeVar("Resource")


class _Run(ThreadState):
    session: "Session | None" = None
    deadline: float | None = None


_run = _Run()


def current_session() -> "Session":
    """Returns the session that is running. Host kernels use this."""
    assert _run.session is not None
    return _run.session


def seconds_left() -> float | None:
    """Returns how long an operation of this run may still wait, or None if there is no limit."""
    return None if _run.deadline is None else max(_run.deadline - time.monotonic(), 0)


def _fed(tensor: Tensor, value: Any) -> Any:
    if isinstance(value, TensorLike):
        raise TypeError(f"{tensor.name} can be fed numbers, strings or arrays, but not {value}")
    if tensor.dtype is dtypes.string:
        value = host_array(value, dtypes.string)
    elif not isinstance(value, ag.Array):
        value = np.asarray(value, tensor.dtype.host)
    if not tensor.shape.admits(value.shape):
        raise ValueError(
            f"cannot feed a value of shape {value.shape} to {tensor.name}, "
            f"which has the shape {tensor.shape}"
        )
    is_converted = isinstance(value, np.ndarray) and tensor.dtype is not dtypes.bfloat16
    return value if is_converted else ag.asarray(value, tensor.dtype.name)


def _fetched(value: Any) -> Any:
    if is_deferred(value):
        return value
    host = value.numpy() if isinstance(value, ag.Array) else np.array(value)
    return host[()] if host.ndim == 0 else host


@contextlib.contextmanager
def _tensorflows_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, IndexError) as error:
        message = "\n".join([str(error), *getattr(error, "__notes__", ())])
        raise errors.InvalidArgumentError(message=message) from error


class Plan:
    """The lowered graph for one set of fetches and feeds."""

    def __init__(self, fetches: Sequence[Tensor | Operation], feeds: frozenset[Tensor]) -> None:
        lowering = SessionLowering(fetches, feeds.__contains__)
        self.tensors = [each for each in fetches if isinstance(each, Tensor)]
        self.partitioner = lowering.partitioned(self.tensors, feeds.__contains__)
        self.written, self.uncommitted = list(lowering.written), list(lowering.uncommitted)
        self.state = [x for x in lowering.inputs if isinstance(x, State) and x not in feeds]
        self.placements = {op.device for op in lowering.operations}
        self.has_effects = any(op.kernel and op.kernel.has_effect for op in lowering.operations)
        for x in lowering.inputs:
            if x not in feeds and not isinstance(x, State):
                raise errors.InvalidArgumentError(
                    message=f"You must feed a value for placeholder tensor '{x.op.name}' "
                    f"({x.dtype.name}, shape {x.shape}), which was built at {x.op.line}"
                )


class Session:
    was_made = False  # which shows that the script is for TensorFlow 1

    def __init__(self, target: str = "", graph: Graph | None = None, config: Any = None) -> None:
        if target:
            raise ValueError(f'anygpu runs in this process, and cannot reach "{target}"')
        Session.was_made = True
        self.graph, self.sess_str = graph or get_default_graph(), target
        self.device = devices.device_for(config)
        self.values: dict[Tensor, Any] = {}
        self.is_closed = False
        self._plans: dict[object, Plan] = {}
        self._resources: dict[object, Any] = {}
        self._lock = threading.RLock()
        self._update_lock = threading.Lock()
        self._timeout_in_ms = 0 if config is None else config.operation_timeout_in_ms
        self._scopes = contextlib.ExitStack()
        say_once(f"{devices.name_of(self.device)} is {self.device.id}, {self.device.name}")

    @property
    def graph_def(self) -> Any:
        return self.graph.as_graph_def()

    def list_devices(self) -> list[Any]:
        return devices.described([ag.Device("cpu"), self.device])

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: object = None
    ) -> Any:
        if fetches is None:
            raise TypeError("None cannot be fetched")
        expanded = ag.tree.map(lambda x: x.fetches() if isinstance(x, TensorLike) else x, fetches)
        leaves, structure = ag.tree.flatten(expanded)
        wanted = tuple(self._element(leaf) for leaf in leaves)
        return structure.unflatten(self._fetch(wanted, self._feeds(feed_dict or {}), options))

    def _fetch(self, wanted: tuple[Any, ...], feeds: dict[Any, Any], options: Any) -> list[Any]:
        if self.is_closed:
            raise RuntimeError("Attempted to use a closed Session.")
        plan = self.plan(wanted, frozenset(feeds))
        timeout = (options and options.timeout_in_ms) or self._timeout_in_ms
        with _run.override(deadline=time.monotonic() + timeout / 1000 if timeout > 0 else None):
            results = iter(self._execute(plan, feeds))
        return [_fetched(next(results)) if isinstance(each, Tensor) else None for each in wanted]

    def make_callable(self, fetches: Any, feed_list: Sequence[Any] | None = None) -> Any:
        return lambda *values: self.run(fetches, dict(zip(feed_list or (), values, strict=True)))

    def _make_callable_from_options(self, options: Any) -> Any:
        """What Keras 2 runs its functions with. A connection feeds one tensor with another."""
        links = {each.to_tensor: each.from_tensor for each in options.tensor_connection}
        fetches, targets, feeds = (
            [self._element(name) for name in names]
            for names in (options.fetch, options.target, options.feed)
        )
        wanted, run_options = (*fetches, *targets), options.run_options

        def call(*values: Any, run_metadata: object = None) -> Any:
            given = {x: _fed(x, value) for x, value in zip(feeds, values, strict=True)}
            if links:
                given |= self._feeds(self.run(links, given))
            return self._fetch(wanted, given, run_options)[: len(fetches)]

        return call

    def _execute(self, plan: Plan, feeds: dict[Any, Any]) -> list[Any]:
        """Runs a plan. A run that fails changes no variable."""
        if plan.has_effects:  # a queue may keep a feed that the script later overwrites
            feeds = {x: np.copy(v) if isinstance(v, np.ndarray) else v for x, v in feeds.items()}
        update = Update(self.values, self._update_lock)
        with update.running() if plan.written else contextlib.nullcontext():
            with self.running(), tapes.using({}), _tensorflows_errors():
                results = plan.partitioner.run(self.values_of(plan.state) | feeds, self.device)
                verify([x for x in results if isinstance(x, ag.Array)])
            written = dict(zip(plan.written, results[len(plan.tensors) :], strict=True))
            self.values.update({state: written[state] for state in plan.uncommitted})
        return results

    def plan(self, fetches: tuple[Tensor | Operation, ...], feeds: frozenset[Tensor]) -> Plan:
        plan = self._plans.get((fetches, feeds))
        if plan is None:
            plan = self._plans.setdefault((fetches, feeds), Plan(fetches, feeds))
            for name in devices.absent_among(plan.placements, self.device):
                say_once(f"the work for {name} runs on {self.device.id}")
        return plan

    def values_of(self, states: Sequence[State]) -> dict[Any, Any]:
        for state in states:
            if state not in self.values:
                if (first := state.first_value()) is None:
                    raise errors.FailedPreconditionError(
                        message=f"Attempting to use uninitialized value {state.op.name}; run "
                        "tf.global_variables_initializer() or tf.local_variables_initializer()"
                    )
                self.store(state, first)
        return {state: self.values[state] for state in states}

    def store(self, state: Tensor, value: Any) -> None:
        value = _fed(state, on_host(value))
        is_text = state.dtype is dtypes.string
        self.values[state] = value if is_text else ag.asarray(value, device=self.device)

    def resource(self, owner: object, make: Callable[[], Resource]) -> Resource:
        """Returns the owner's queue, reader or iterator, which is made on first use."""
        with self._lock:
            if owner not in self._resources:
                self._resources[owner] = make()
            found: Resource = self._resources[owner]
            return found

    def running(self) -> contextlib.AbstractContextManager[None]:
        return _run.override(session=self)

    def close(self) -> None:
        self.is_closed = True
        with self._lock:
            resources = list(self._resources.values())
        for each in resources:
            getattr(each, "close", bool)()
        self.values.clear()
        self._plans.clear()

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Self]:
        defaults.sessions.append(self)
        try:
            yield self
        finally:
            defaults.sessions.remove(self)

    def __enter__(self) -> Self:
        self._scopes.enter_context(self.graph.as_default())
        return self._scopes.enter_context(self.as_default())

    def __exit__(self, *error: object) -> None:
        self._scopes.close()
        self.close()

    def _element(self, given: Any) -> Any:
        element = self.graph.as_graph_element(given)
        if not isinstance(element, Tensor | Operation):
            raise TypeError(
                f"only tensors and operations can be fetched or fed, not this "
                f"{type(given).__name__}. Has a result taken the place of its tensor?"
            )
        if element.graph is not self.graph:
            raise ValueError(f"{element.name} is not an element of this session's graph")
        return element

    def _feeds(self, feed_dict: Any) -> dict[Any, Any]:
        feeds = {}
        for key, value in feed_dict.items():
            if isinstance(key, tuple):
                feeds.update(self._feeds(dict(zip(key, value, strict=True))))
            elif isinstance(key, TensorLike) and not isinstance(key, Tensor):
                feeds.update(key.feeds(value))
            else:
                tensor = self._element(key)
                if not self.graph.is_feedable(tensor):
                    raise ValueError(f"{tensor.name} cannot be fed alone; feed its IndexedSlices")
                feeds[tensor] = _fed(tensor, value)
        return feeds


class InteractiveSession(Session):
    """A session that is the default one until it is closed."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: Any = None) -> None:
        super().__init__(target, graph, config)
        if graph is not None:
            self._scopes.enter_context(graph.as_default())
        self._scopes.enter_context(self.as_default())

    def close(self) -> None:
        self._scopes.close()
        super().close()
