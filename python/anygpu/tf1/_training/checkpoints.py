"""A checkpoint is one file, PREFIX.npz, with an array for each variable and a format version."""

import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import text_format

import anygpu as ag
from anygpu._core import text
from anygpu._messages import CheckpointState
from anygpu._printable import printable
from anygpu._replacing import replacing
from anygpu.tf1 import _files, _stored
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._system import log

FORMAT_KEY, FORMAT = "__anygpu_format__", 1


def _file_of(prefix: Any) -> Path:
    return Path(f"{os.fsdecode(prefix)}.npz")


def _write(prefix: str, arrays: dict[str, Any]) -> None:
    if FORMAT_KEY in arrays:
        raise ValueError(f"a checkpoint keeps the name {FORMAT_KEY} for itself")
    with _files._local(f"{prefix}.npz") as path:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
            for name, array in {FORMAT_KEY: np.array(FORMAT), **arrays}.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    _stored.write_array(entry, array)


def _read(path: Path) -> dict[str, Any]:
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                with archive.open(name) as entry:
                    arrays[name.removesuffix(".npy")] = _stored.read_array(entry)
    except (zipfile.BadZipFile, zlib.error, ValueError, TypeError, EOFError) as error:
        raise errors.DataLossError(message=f"{printable(path)} is damaged: {error}") from None
    version = arrays.pop(FORMAT_KEY, None)
    if version != FORMAT:
        reason = "is no checkpoint" if version is None else f"has format {version}; upgrade anygpu"
        raise errors.DataLossError(message=printable(f"{path} {reason}"))
    return arrays


def _is_tensorflows(prefix: Any) -> bool:
    return Path(f"{os.fsdecode(prefix)}.index").exists()


class CheckpointReader:
    def __init__(self, ckpt_dir_or_file: Any) -> None:
        self._prefix = os.fsdecode(ckpt_dir_or_file)
        if Path(self._prefix).is_dir() and not checkpoint_exists(self._prefix):
            self._prefix = latest_checkpoint(self._prefix) or self._prefix
        if not checkpoint_exists(self._prefix):
            is_theirs = _is_tensorflows(self._prefix)
            hint = ". That is TensorFlow's format; docs/tensorflow.md says how to convert it"
            raise errors.NotFoundError(
                message=f"there is no {printable(_file_of(self._prefix))}{hint * is_theirs}"
            )
        self._arrays = _read(_file_of(self._prefix))

    def has_tensor(self, name: str) -> bool:
        return name in self._arrays

    def get_tensor(self, name: str) -> Any:
        if name not in self._arrays:
            names = ", ".join(self._arrays)
            raise errors.NotFoundError(
                message=printable(f"Key {name} not found in {self._prefix}, which has {names}")
            )
        array = self._arrays[name].copy()
        return array if array.dtype == object else array[()]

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
    # Return one in TensorFlow's format too, so that restoring fails and training does not restart.
    if checkpoint_exists(prefix) or _is_tensorflows(prefix):
        return prefix
    log.error("The latest checkpoint is missing: there is no %s", printable(_file_of(prefix)))
    return None
