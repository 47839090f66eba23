"""Finds, reads and removes checkpoints of any format, and keeps the file that lists them."""

import glob
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf import text_format

import anygpu as ag
from anygpu._core import text
from anygpu._messages import CheckpointState, SaverDef
from anygpu._printable import printable
from anygpu._replacing import replacing
from anygpu.tf1 import _files
from anygpu.tf1._formats import npz, stored, version1, version2
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._system import log

_SHARD = "-?????-of-?????"
_PART = re.compile(r"(.*)\.(index|meta|npz|data-\d+-of-\d+)")


def _matching(prefix: str, pattern: str) -> list[Path]:
    return sorted(map(Path, glob.glob(glob.escape(prefix) + pattern)))  # noqa: PTH207


def _main_files(checkpoint_prefix: Any) -> list[Path]:
    """Returns the files that tell the format. Only version 1 may have several."""
    prefix = os.fsdecode(checkpoint_prefix)
    for suffix in ".npz", ".index", "":
        if (path := Path(prefix + suffix)).is_file():
            return [path]
    stem, mark, _ = prefix.partition("-?????-of-")
    return _matching(stem, _SHARD) if mark else []


def _all_files(prefix: str) -> list[Path]:
    return [
        *_main_files(prefix),
        *_matching(prefix, ".index"),
        *_matching(prefix, f".data{_SHARD}"),
    ]


def _write(prefix: str, tensors: stored.Tensors, version: int) -> None:
    with _files._local(prefix):
        Path(f"{prefix}.index").parent.mkdir(parents=True, exist_ok=True)
        older = _all_files(prefix)
        written = (version2 if version == SaverDef.V2 else version1).write(prefix, tensors)
        # Files of another format would hide the new ones. One named PREFIX does not.
        for path in set(older).difference(written, [Path(prefix)]):
            path.unlink()


def _missing(prefix: str) -> str:
    """Says that there is no such checkpoint. It is empty if there is one."""
    part = _PART.fullmatch(prefix)
    if part and _main_files(part[1]) and Path(prefix) in _main_files(prefix):
        return printable(f"{prefix} is one file of a checkpoint; pass the prefix {part[1]}")
    if _main_files(prefix):
        return ""
    return (
        f"there is no checkpoint {printable(prefix)}; pass what Saver.save() or "
        "tf.train.latest_checkpoint(folder) gives"
    )


def _read(prefix: str) -> dict[str, stored.StoredTensor]:
    if reason := _missing(prefix):
        raise errors.NotFoundError(message=reason)
    paths = _main_files(prefix)
    with _files._local(prefix):
        if paths == [Path(f"{prefix}.npz")]:
            return npz.read(paths[0])
        return version2.read(prefix) if paths == [Path(f"{prefix}.index")] else version1.read(paths)


class CheckpointReader:
    def __init__(self, ckpt_dir_or_file: Any) -> None:
        self._prefix = os.fsdecode(ckpt_dir_or_file)
        if Path(self._prefix).is_dir() and not checkpoint_exists(self._prefix):
            self._prefix = latest_checkpoint(self._prefix) or self._prefix
        self._tensors = _read(self._prefix)
        self.is_npz = Path(f"{self._prefix}.npz").is_file()

    def has_tensor(self, name: str | bytes) -> bool:
        return os.fsdecode(name) in self._tensors

    def get_tensor(self, name: str | bytes) -> Any:
        if not self.has_tensor(name):
            names = ", ".join(self._tensors)
            raise errors.NotFoundError(
                message=printable(f"Key {name!s} not found in {self._prefix}, which has {names}")
            )
        tensor = self._tensors[os.fsdecode(name)]
        try:
            dtypes.as_dtype(tensor.dtype)
        except TypeError as error:
            problem = printable(f"cannot read {name!s} from {self._prefix}: {error}")
            raise errors.UnimplementedError(message=problem) from None
        array = tensor.read()
        return array if array.dtype == object else array[()]

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: list(each.shape) for name, each in self._tensors.items()}

    def get_variable_to_dtype_map(self) -> dict[str, dtypes.DType]:
        return {name: dtypes.as_dtype(each.dtype) for name, each in self._tensors.items()}

    def debug_string(self) -> bytes:
        kinds = self.get_variable_to_dtype_map()
        lines = (f"{name} ({kinds[name].name}) {x.shape}\n" for name, x in self._tensors.items())
        return "".join(lines).encode()


NewCheckpointReader = load_checkpoint = CheckpointReader


def list_variables(ckpt_dir_or_file: Any) -> list[tuple[str, list[int]]]:
    return sorted(CheckpointReader(ckpt_dir_or_file).get_variable_to_shape_map().items())


def load_variable(ckpt_dir_or_file: Any, name: str) -> Any:
    return CheckpointReader(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def print_tensors_in_checkpoint_file(
    file_name: Any, tensor_name: str, all_tensors: bool, all_tensor_names: bool = False
) -> None:
    reader = CheckpointReader(file_name)
    if not (tensor_name or all_tensors or all_tensor_names):
        print(reader.debug_string().decode())
        return
    is_one = not (all_tensors or all_tensor_names)
    for name in [tensor_name] if is_one else sorted(reader.get_variable_to_shape_map()):
        print("tensor_name: ", printable(name))
        if is_one or all_tensors:
            print(reader.get_tensor(name))


def checkpoint_exists(checkpoint_prefix: Any) -> bool:
    return bool(_main_files(checkpoint_prefix))


def get_checkpoint_mtimes(checkpoint_prefixes: Any) -> list[float]:
    return [path.stat().st_mtime for each in checkpoint_prefixes for path in _main_files(each)[:1]]


def remove_checkpoint(
    checkpoint_prefix: Any,
    checkpoint_format_version: object = None,
    meta_graph_suffix: str = "meta",
) -> None:
    """The files tell their format."""
    prefix = os.fsdecode(checkpoint_prefix)
    for path in *_all_files(prefix), Path(f"{prefix}.{meta_graph_suffix}"):
        path.unlink(missing_ok=True)


def _relative(prefix: Any, folder: Any) -> str:
    """Resolves only the folders, because a prefix is not a file name, and may end in a slash."""
    parent, name = os.path.split(os.fsdecode(prefix))
    way = os.path.relpath(os.path.realpath(parent), os.path.realpath(folder))
    return name if way == "." and name else f"{way}/{name}"


def _joined(folder: Any, prefix: str) -> str:
    return os.path.join(os.fsdecode(folder), prefix)  # noqa: PTH118 - Path would respell it


def update_checkpoint_state(
    save_dir: Any,
    model_checkpoint_path: str,
    all_model_checkpoint_paths: Any = None,
    latest_filename: str | None = None,
    all_model_checkpoint_timestamps: Any = None,
    last_preserved_timestamp: float | None = None,
) -> None:
    latest = _relative(model_checkpoint_path, save_dir)
    paths = [_relative(each, save_dir) for each in all_model_checkpoint_paths or ()]
    state = CheckpointState(
        model_checkpoint_path=latest,
        all_model_checkpoint_paths=paths if paths[-1:] == [latest] else [*paths, latest],
        all_model_checkpoint_timestamps=all_model_checkpoint_timestamps,
        last_preserved_timestamp=last_preserved_timestamp,
    )
    with _files._local(_joined(save_dir, latest_filename or "checkpoint")) as path:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(text_format.MessageToString(state).encode())


def _stored_state(folder: Any, latest_filename: str | None) -> Any:
    with _files._local(_joined(folder, latest_filename or "checkpoint")) as path:
        if not path.is_file():
            return None
        try:
            state = text_format.Parse(text.decode(path.read_bytes()), CheckpointState())
        except (text_format.ParseError, UnicodeError, ag.Error) as error:
            raise errors.DataLossError(message=printable(f"{path} is damaged: {error}")) from None
    if not state.model_checkpoint_path:
        raise ValueError(f"{printable(path)} names no checkpoint; delete it to start afresh")
    return state


def get_checkpoint_state(checkpoint_dir: Any, latest_filename: str | None = None) -> Any:
    if (state := _stored_state(checkpoint_dir, latest_filename)) is not None:
        state.model_checkpoint_path = _joined(checkpoint_dir, state.model_checkpoint_path)
        paths = state.all_model_checkpoint_paths
        paths[:] = [_joined(checkpoint_dir, each) for each in paths]
    return state


def latest_checkpoint(checkpoint_dir: Any, latest_filename: str | None = None) -> str | None:
    if (state := _stored_state(checkpoint_dir, latest_filename)) is None:
        return None
    prefix = _joined(checkpoint_dir, state.model_checkpoint_path)
    if checkpoint_exists(prefix):
        return prefix
    log.error("The latest checkpoint, %s, is missing", printable(prefix))
    return None


def checkpoints_iterator(
    checkpoint_dir: Any,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Any = None,
) -> Iterator[str]:
    last, since = None, time.monotonic()
    while True:
        if (prefix := latest_checkpoint(checkpoint_dir)) and prefix != last:
            last, due = prefix, time.monotonic() + min_interval_secs
            yield prefix
            time.sleep(max(due - time.monotonic(), 0))
            since = time.monotonic()
        elif timeout is None or time.monotonic() + 1 <= since + timeout:
            time.sleep(1)
        elif timeout_fn is None or timeout_fn():
            return
        else:
            since = time.monotonic()
