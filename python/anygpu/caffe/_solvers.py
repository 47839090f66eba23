"""The solvers, over the engine in src/caffe/interactive."""

from collections.abc import Callable
from typing import Any, NoReturn

from anygpu import _pycaffe
from anygpu.caffe._layers import ConnectedLayer, net_options
from anygpu.caffe._settings import current_settings
from anygpu.caffe.proto import caffe_pb2
from anygpu.caffe.pycaffe import FileName, Net, existing

__all__ = [
    "NCCL",
    "AdaDeltaSolver",
    "AdaGradSolver",
    "AdamSolver",
    "NesterovSolver",
    "RMSPropSolver",
    "SGDSolver",
    "Solver",
    "get_solver",
    "has_nccl",
    "set_multiprocess",
    "set_solver_count",
    "set_solver_rank",
    "solver_count",
    "solver_rank",
]

Callback = Callable[[], object]


class SolverParameter:
    """The fields of a solver's file. Only base_lr can be set."""

    _engine: _pycaffe.Solver
    _message: Any

    def __init__(self, engine: _pycaffe.Solver) -> None:
        message = caffe_pb2.SolverParameter.FromString(engine.options())
        vars(self).update(_engine=engine, _message=message)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._message, name)

    def __setattr__(self, name: str, value: float) -> None:
        if name != "base_lr":
            raise AttributeError(f"{name} cannot be set once there is a solver; only base_lr can")
        self._message.base_lr = value
        self._engine.set_base_rate(self._message.base_lr)


def _calling_all(callbacks: list[Callback]) -> Callable[[], None] | None:
    def call() -> None:
        for callback in callbacks:
            callback()

    return call if callbacks else None


class Solver:
    """Trains `net` as a solver file says. A subclass overrides the file's type."""

    _type: str | None = None

    def __init__(self, filename: FileName) -> None:
        owned: list[ConnectedLayer] = []
        self._engine = _pycaffe.Solver(existing(filename), self._type, net_options(owned))
        self.__on_start: list[Callback] = []
        self.__on_gradients_ready: list[Callback] = []
        self.net = Net._of_solver(self._engine.net, owned)
        self.test_nets = [Net._of_solver(each, owned) for each in self._engine.test_nets]
        self.param = SolverParameter(self._engine)

    @property
    def iter(self) -> int:
        return self._engine.iteration

    def set_iter(self, iteration: int) -> None:
        """Moves the schedule of rates, tests and snapshots. It comes from forks of Caffe."""
        self._engine.iteration = iteration

    @property
    def lr(self) -> float:
        """The learning rate of the next iteration."""
        return self._engine.rate

    def step(self, iters: int) -> None:
        """Runs iterations, with the tests, reports and snapshots that are due."""
        self._engine.move_to(current_settings())
        self._engine.step(iters, *self.__callbacks())

    def solve(self, resume_file: FileName | None = None) -> None:
        """Trains until max_iter."""
        self._engine.move_to(current_settings())
        if resume_file is not None:
            self.restore(resume_file)
        self._engine.solve(*self.__callbacks())

    def apply_update(self) -> None:
        """Ends an iteration with the diffs that the parameters have now."""
        self._engine.move_to(current_settings())
        self._engine.apply_update()

    def snapshot(self) -> None:
        self._engine.snapshot()

    def restore(self, state_file: FileName) -> None:
        self._engine.restore(existing(state_file))

    def share_weights(self, net: Net) -> None:
        net.share_with(self.net)

    def add_callback(self, on_start: Callback, on_gradients_ready: Callback) -> None:
        """They are called before each iteration's passes, and between those and its update."""
        self.__on_start.append(on_start)
        self.__on_gradients_ready.append(on_gradients_ready)

    def __callbacks(self) -> tuple[Callable[[], None] | None, Callable[[], None] | None]:
        return _calling_all(self.__on_start), _calling_all(self.__on_gradients_ready)


class SGDSolver(Solver):
    _type = "SGD"


class NesterovSolver(SGDSolver):
    _type = "Nesterov"


class AdaGradSolver(SGDSolver):
    _type = "AdaGrad"


class RMSPropSolver(SGDSolver):
    _type = "RMSProp"


class AdaDeltaSolver(SGDSolver):
    _type = "AdaDelta"


class AdamSolver(SGDSolver):
    _type = "Adam"


def get_solver(filename: FileName) -> Solver:
    """Returns a solver of the type that the file names."""
    return Solver(filename)


def _refuse_several_gpus() -> NoReturn:
    raise NotImplementedError("pycaffe trains on one device; `anygpu train -gpu all` uses several")


class NCCL:
    def __init__(self, solver: Solver, uid: bytes) -> None:
        _refuse_several_gpus()

    @staticmethod
    def new_uid() -> bytes:
        _refuse_several_gpus()


def has_nccl() -> bool:
    return False


def solver_count() -> int:
    return 1


def solver_rank() -> int:
    return 0


def set_solver_count(count: int) -> None:
    if count != 1:
        _refuse_several_gpus()


def set_solver_rank(rank: int) -> None:
    if rank != 0:
        _refuse_several_gpus()


def set_multiprocess(is_multiprocess: bool) -> None:
    """Says whether each solver has a process of its own, which the only solver has either way."""
