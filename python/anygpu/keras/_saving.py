"""Makes Keras's saves atomic: each writes a temporary file, which then replaces the old one."""

import contextlib
import copy
import functools
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from keras.src.callbacks.backup_and_restore import BackupAndRestore
from keras.src.legacy.saving import legacy_h5_format
from keras.src.saving import saving_lib
from keras.src.saving.file_editor import KerasFileEditor
from keras.src.utils.file_utils import is_remote_path

from anygpu._core import text
from anygpu._replacing import drafts_beside, replacing

Function = Callable[..., Any]
Write = Callable[[Path], None]


def _is_local(path: object) -> bool:
    return isinstance(path, str | os.PathLike) and not (
        is_remote_path(path) or str(path).startswith("hf://")
    )


def _move(source: Path, target: Path) -> None:
    with replacing(target) as draft:
        shutil.move(source, draft)


def _duplicate(source: Path, target: Path) -> None:
    with replacing(target) as draft:
        try:
            draft.hardlink_to(source)
        except OSError:  # not every file system has hard links
            shutil.copyfile(source, draft)


def _save_file(write: Write, path: Path) -> None:
    with replacing(path) as draft:
        write(draft)


def _save_folder(write: Write, path: Path) -> None:
    """Writes all files before it replaces the first."""
    path.mkdir(parents=True, exist_ok=True)
    with drafts_beside(path.resolve() / "config.json") as drafts:
        write(Path(drafts))
        for source in sorted(filter(Path.is_file, Path(drafts).rglob("*")), reverse=True):
            target = path / source.relative_to(drafts)
            target.parent.mkdir(parents=True, exist_ok=True)
            _move(source, target)


def _save_shards(write: Write, path: Path) -> None:
    """Saves sharded weights.

    While the old shards are being replaced, the index points to copies of the new ones, so a crash
    leaves a complete set.
    """
    index = path.with_suffix(".json")
    with drafts_beside(index) as folder:
        drafts = Path(folder)
        write(drafts / path.name)
        shards = sorted(drafts.glob("*.h5"))
        copies = {}
        if index.exists():
            copies = {each.name: f"{drafts.name}-{each.name}" for each in shards}
            for each in shards:
                _duplicate(each, index.with_name(copies[each.name]))
            with replacing(index) as draft:
                draft.write_bytes(_with_shards_renamed(drafts / index.name, copies))
        for source in [*shards, drafts / index.name]:
            _move(source, index.with_name(source.name))
        for name in copies.values():
            index.with_name(name).unlink()


def _with_shards_renamed(index: Path, names: dict[str, str]) -> bytes:
    content = json.loads(text.decode(index.read_bytes()))
    content["weight_map"] = {
        key: [names[each] for each in shards] if isinstance(shards, list) else names[shards]
        for key, shards in content["weight_map"].items()
    }
    return json.dumps(content).encode()


def _save_model(write: Write, path: Path, zipped: bool = True) -> None:
    (_save_file if zipped or path.suffix == ".keras" else _save_folder)(write, path)


def _save_weights(
    write: Write, path: Path, max_shard_size: float | None = None, **options: Any
) -> None:
    (_save_file if max_shard_size is None else _save_shards)(write, path)


def _save_legacy_model(write: Write, path: Path, *options: Any, **named: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    _save_file(write, path)


def _make_atomic(owner: Any, name: str, through_drafts: Function) -> None:
    """Wraps a save method of Keras.

    `through_drafts` is called with a function that saves to a given path, the final path, and
    Keras's other arguments.
    """
    save = getattr(owner, name)

    @functools.wraps(save)
    def atomic(model: Any, filepath: Any, *args: Any, **kwargs: Any) -> None:
        def write(path: Any) -> None:
            save(model, path, *args, **kwargs)

        if _is_local(filepath):
            through_drafts(write, Path(filepath), *args, **kwargs)
        else:
            write(filepath)

    setattr(owner, name, atomic)


def _back_up(save: Function, callback: Any) -> None:
    """Writes both the weights and their epoch number before it replaces either file."""
    if not _is_local(callback.backup_dir):
        save(callback)
        return
    Path(callback.backup_dir).mkdir(parents=True, exist_ok=True)
    drafting = copy.copy(callback)
    drafting.double_checkpoint = False
    with contextlib.ExitStack() as replacements:
        for name in ("_training_metadata_path", "_weights_path"):
            path = Path(getattr(callback, name))
            if callback.double_checkpoint and path.exists():
                _duplicate(path.resolve(), Path(getattr(callback, f"_prev{name}")))
            setattr(drafting, name, str(replacements.enter_context(replacing(path))))
        save(drafting)


def install() -> None:
    _make_atomic(saving_lib, "save_model", _save_model)
    _make_atomic(saving_lib, "save_weights_only", _save_weights)
    _make_atomic(legacy_h5_format, "save_model_to_hdf5", _save_legacy_model)
    _make_atomic(KerasFileEditor, "save", _save_file)
    back_up = BackupAndRestore._save_model
    BackupAndRestore._save_model = lambda callback: _back_up(back_up, callback)
