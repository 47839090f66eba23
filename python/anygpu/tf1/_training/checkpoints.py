"""A checkpoint is one file, PREFIX.npz, that holds an array for each name and FORMAT."""

import contextlib
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from google.protobuf import text_format

from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import host_array
from anygpu.tf1._messages import CheckpointState

FORMAT_KEY, FORMAT = "__anygpu_format__", 1


def _file_of(prefix: Any) -> Path:
    return Path(f"{os.fsdecode(prefix)}.npz")


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """The file is then whole, or as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _write(prefix: str, arrays: dict[str, Any]) -> None:
    with _replacing(_file_of(prefix)) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in {FORMAT_KEY: np.array(FORMAT), **arrays}.items():
            # A last byte keeps the zeros at a string's end from being taken for padding.
            stored = np.asarray(array + b"$", bytes) if array.dtype == object else array
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, stored, allow_pickle=False)


def _read(path: Path) -> dict[str, Any]:
    try:
        with np.load(path) as archive:
            arrays = dict(archive)
    except (zipfile.BadZipFile, zlib.error, ValueError, TypeError, EOFError) as error:
        raise errors.DataLossError(message=f"{path} is damaged: {error}") from None
    version = arrays.pop(FORMAT_KEY, None)
    if version != FORMAT:
        reason = "is no checkpoint" if version is None else f"has format {version}; upgrade anygpu"
        raise errors.DataLossError(message=f"{path} {reason}")
    for name, array in arrays.items():
        if array.dtype.kind == "S":
            arrays[name] = np.asarray(
                np.frompyfunc(lambda x: x[:-1], 1, 1)(host_array(array)), object
            )
    return arrays


class CheckpointReader:
    def __init__(self, ckpt_dir_or_file: Any) -> None:
        self._prefix = os.fsdecode(ckpt_dir_or_file)
        if Path(self._prefix).is_dir() and not checkpoint_exists(self._prefix):
            self._prefix = latest_checkpoint(self._prefix) or self._prefix
        if not checkpoint_exists(self._prefix):
            is_theirs = Path(f"{self._prefix}.index").exists()
            hint = ". That is TensorFlow's format; docs/tensorflow.md says how to convert it"
            raise errors.NotFoundError(
                message=f"there is no {_file_of(self._prefix)}{hint * is_theirs}"
            )
        self._arrays = _read(_file_of(self._prefix))

    def has_tensor(self, name: str) -> bool:
        return name in self._arrays

    def get_tensor(self, name: str) -> Any:
        if name not in self._arrays:
            names = ", ".join(self._arrays)
            raise errors.NotFoundError(
                message=f"Key {name} not found in {self._prefix}, which has {names}"
            )
        return self._arrays[name]

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: list(array.shape) for name, array in self._arrays.items()}

    def get_variable_to_dtype_map(self) -> dict[str, dtypes.DType]:
        return {name: dtypes.as_dtype(array.dtype) for name, array in self._arrays.items()}


NewCheckpointReader = load_checkpoint = CheckpointReader


def list_variables(ckpt_dir_or_file: Any) -> list[tuple[str, list[int]]]:
    return sorted(CheckpointReader(ckpt_dir_or_file).get_variable_to_shape_map().items())


def load_variable(ckpt_dir_or_file: Any, name: str) -> Any:
    return CheckpointReader(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def checkpoint_exists(checkpoint_prefix: Any) -> bool:
    return _file_of(checkpoint_prefix).is_file()


def remove_checkpoint(checkpoint_prefix: Any) -> None:
    _file_of(checkpoint_prefix).unlink(missing_ok=True)


def update_checkpoint_state(
    save_dir: Any,
    model_checkpoint_path: str,
    all_model_checkpoint_paths: Any = None,
    latest_filename: str | None = None,
) -> None:
    state = CheckpointState(
        model_checkpoint_path=os.path.relpath(model_checkpoint_path, save_dir),
        all_model_checkpoint_paths=[
            os.path.relpath(x, save_dir) for x in all_model_checkpoint_paths or ()
        ],
    )
    with _replacing(Path(save_dir, latest_filename or "checkpoint")) as file:
        file.write(text_format.MessageToString(state).encode())


def get_checkpoint_state(checkpoint_dir: Any, latest_filename: str | None = None) -> Any:
    path = Path(checkpoint_dir, latest_filename or "checkpoint")
    if not path.is_file():
        return None
    try:
        state = text_format.Parse(path.read_text("utf-8-sig"), CheckpointState())
    except (text_format.ParseError, UnicodeError) as error:
        raise errors.DataLossError(message=f"{path} is damaged: {error}") from None
    state.model_checkpoint_path = str(path.parent / state.model_checkpoint_path)
    paths = state.all_model_checkpoint_paths
    paths[:] = [str(path.parent / each) for each in paths]
    return state


def latest_checkpoint(checkpoint_dir: Any, latest_filename: str | None = None) -> str | None:
    state = get_checkpoint_state(checkpoint_dir, latest_filename)
    prefix: str | None = state and state.model_checkpoint_path
    # One of TensorFlow's counts, so that restoring it fails and training does not start afresh.
    return (
        prefix
        if prefix and (checkpoint_exists(prefix) or Path(f"{prefix}.index").exists())
        else None
    )
