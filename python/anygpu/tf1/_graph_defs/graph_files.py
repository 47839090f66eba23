"""Reads and writes messages as files, in binary or as text."""

import os
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import DecodeError

import anygpu as ag
from anygpu._core import text
from anygpu._printable import printable
from anygpu._replacing import replacing
from anygpu.tf1 import _files


def read(kind: Any, filename: Any) -> Any:
    if not _files.exists(filename):
        raise OSError(f"there is no file {printable(filename)}")
    with _files._local(filename) as path:
        data = path.read_bytes()
    try:
        return kind.FromString(data)
    except DecodeError as binary:
        try:
            return text_format.Parse(text.decode(data), kind(), allow_unknown_field=True)
        except (text_format.ParseError, UnicodeError, RecursionError, ag.Error):
            raise OSError(
                printable(
                    f"{path} is damaged, or is no {kind.DESCRIPTOR.name} ({binary}); copy or "
                    "download it again"
                )
            ) from None


def write(message: Any, filename: Any, as_text: bool) -> None:
    with _files._local(filename) as path:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(
                text_format.MessageToString(message).encode()
                if as_text
                else message.SerializeToString()
            )


def write_graph(graph_or_graph_def: Any, logdir: Any, name: str, as_text: bool = True) -> str:
    given, path = graph_or_graph_def, os.path.join(os.fsdecode(logdir), name)  # noqa: PTH118
    write(given.as_graph_def() if hasattr(given, "as_graph_def") else given, path, as_text)
    return path
