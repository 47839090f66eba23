"""Fuzz targets for TensorFlow's files. Each takes any bytes, and lets only a wrong error through.

scripts/fuzz runs this as: tf1_parsers.py TARGET CORPUS [LIBFUZZER_FLAG...]
"""

import contextlib
import io
import struct
import sys
import tempfile
from pathlib import Path

if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["anygpu.tf1"], enable_loader_override=False):
        import anygpu.tf1  # noqa: F401

from anygpu import tf1 as tf
from anygpu.tf1._formats import tables
from google.protobuf.message import DecodeError
from tf1_saved import FOLDER

_REFUSALS = DecodeError, ValueError, NotImplementedError


def _as_block(name):
    """A table's entries without its checksums, which would stop every mutation early."""
    with (FOLDER / name).open("rb") as file:
        entries = [b"\0" + b"".join(map(tables.varint, map(len, each))) + b"".join(each)
                   for each in tables.read(file)]  # fmt: skip
    return b"".join(entries) + struct.pack("<I", 0)


def _as_table(block):
    file = io.BytesIO()
    with contextlib.suppress(ValueError):
        tables.write(file, dict(tables.entries_of(block)))
    return file.getvalue()


def _read_checkpoint(name, content):
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(tf.errors.OpError):
        Path(folder, name).write_bytes(content)
        data = (FOLDER / "v2.data-00000-of-00001").read_bytes()
        Path(folder, "c.data-00000-of-00001").write_bytes(data)
        reader = tf.train.NewCheckpointReader(f"{folder}/c")
        for each in reader.get_variable_to_shape_map():
            reader.get_tensor(each)


def _importing(kind, function):
    def target(data):
        with tf.Graph().as_default(), contextlib.suppress(*_REFUSALS):
            function(kind.FromString(data))

    return target


def _contents(*names):
    return [(FOLDER / name).read_bytes() for name in names]


# Each target, with the inputs to start from.
TARGETS = {
    "tf_table": (lambda data: _read_checkpoint("c", data), _contents("v1", "parts1")),
    "tf_version1": (
        lambda data: _read_checkpoint("c", _as_table(data)),
        [_as_block("v1"), _as_block("parts1")],
    ),
    "tf_version2": (
        lambda data: _read_checkpoint("c.index", _as_table(data)),
        [_as_block("v2.index"), _as_block("parts2.index")],
    ),
    "tf_graph": (_importing(tf.GraphDef, tf.import_graph_def), _contents("frozen.pb")),
    "tf_meta_graph": (
        _importing(tf.MetaGraphDef, tf.train.import_meta_graph),
        _contents("v2.meta"),
    ),
}

if __name__ == "__main__":
    target, seeds = TARGETS[sys.argv.pop(1)]
    for number, seed in enumerate(seeds):
        Path(sys.argv[1], f"seed{number}").write_bytes(seed)
    atheris.Setup(sys.argv, target)
    atheris.Fuzz()
