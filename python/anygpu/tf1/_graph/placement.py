"""The device names that tf.device gives to operations. A session runs them all on one device."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any, Self

_PART = re.compile(
    r"(?P<field>job|replica|task):(?P<value>[^:]+)"
    r"|(?:device:(?P<kind>\w+)|(?P<short>(?i:cpu|gpu)))(?::(?P<index>\d+|\*))?"
)
_VARIABLE_OPS = "Variable", "VariableV2", "VarHandleOp"


@dataclasses.dataclass(unsafe_hash=True)
class DeviceSpec:
    job: str | None = None
    replica: int | None = None
    task: int | None = None
    device_type: str | None = None
    device_index: int | None = None

    def __post_init__(self) -> None:
        if self.device_type in ("cpu", "gpu"):
            self.device_type = self.device_type.upper()

    @classmethod
    def from_string(cls, spec: str) -> Self:
        fields: dict[str, Any] = {}
        for part in filter(None, spec.split("/")):
            if not (found := _PART.fullmatch(part)):
                raise ValueError(f'{spec!r} is not a device name such as "/job:ps/task:0/gpu:0"')
            if field := found["field"]:
                fields[field] = found["value"] if field == "job" else int(found["value"])
            else:
                fields["device_type"] = found["kind"] or found["short"]
                fields["device_index"] = None if (i := found["index"]) in (None, "*") else int(i)
        return cls(**fields)

    def merge_from(self, dev: "DeviceSpec") -> None:
        vars(self).update({key: value for key, value in vars(dev).items() if value is not None})

    def to_string(self) -> str:
        fields = ((key, getattr(self, key)) for key in ("job", "replica", "task"))
        name = "".join(f"/{key}:{value}" for key, value in fields if value is not None)
        index = "*" if self.device_index is None else self.device_index
        return f"{name}/device:{self.device_type}:{index}" if self.device_type else name


def _as_spec(device: Any) -> DeviceSpec:
    return DeviceSpec.from_string(device.to_string() if hasattr(device, "job") else device or "")


def merged(outer: Any, inner: Any) -> DeviceSpec:
    """Returns the inner name, with its missing fields taken from the outer one."""
    spec = _as_spec(outer)
    spec.merge_from(_as_spec(inner))
    return spec


def place(op: Any, scopes: Sequence[Any]) -> None:
    """Applies the names and functions of nested tf.device scopes, from the innermost."""
    for scope in reversed(scopes):
        op._set_device(_as_spec(scope(op)) if callable(scope) else merged(scope, op.device))


class ClusterSpec:
    def __init__(self, cluster: Any) -> None:
        self._jobs = dict(cluster.as_dict() if isinstance(cluster, ClusterSpec) else cluster)

    @property
    def jobs(self) -> list[str]:
        return list(self._jobs)

    def as_dict(self) -> dict[str, Any]:
        return dict(self._jobs)

    def num_tasks(self, job_name: str) -> int:
        if job_name not in self._jobs:
            raise ValueError(f"the cluster has the jobs {self.jobs}, but not {job_name!r}")
        return len(self._jobs[job_name])

    def __bool__(self) -> bool:
        return bool(self._jobs)


class Server:
    """A cluster whose only task is this process."""

    target = ""

    def __init__(
        self,
        server_or_cluster_def: Any,
        job_name: str | None = None,
        task_index: int | None = None,
        protocol: str | None = None,
        config: Any = None,
        start: bool = True,
    ) -> None:
        cluster = ClusterSpec(server_or_cluster_def)
        if (count := sum(map(cluster.num_tasks, cluster.jobs))) != 1 or task_index:
            raise NotImplementedError(
                f"this cluster has {count} tasks, but anygpu runs TensorFlow's scripts in one "
                "process. Run the script without its flags for hosts"
            )

    @classmethod
    def create_local_server(cls, config: Any = None, start: bool = True) -> Self:
        return cls({"localhost": ["localhost:0"]})


def replica_device_setter(
    ps_tasks: int = 0,
    ps_device: str = "/job:ps",
    worker_device: str = "/job:worker",
    merge_devices: bool = True,
    cluster: Any = None,
    ps_ops: Sequence[str] | None = None,
    ps_strategy: Callable[[Any], int] | None = None,
) -> Callable[[Any], str] | None:
    if cluster is not None:
        ps_tasks = len(ClusterSpec(cluster).as_dict().get(_as_spec(ps_device).job or "", ()))
    if not ps_tasks:
        return None
    tasks = itertools.cycle(range(ps_tasks))

    def device_for(op: Any) -> str:
        if op.device and not merge_devices:
            return str(op.device)
        if op.type not in (ps_ops or _VARIABLE_OPS):
            return merged(worker_device, op.device).to_string()
        spec = _as_spec(ps_device)
        if spec.job and _as_spec(op.device).job in (None, spec.job):
            spec.task = ps_strategy(op) if ps_strategy else next(tasks)
        return merged(spec, op.device).to_string()

    return device_for
