"""The MNIST reader that TensorFlow's tutorials import."""

import gzip
import math
import struct
import sys
import urllib.request
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from anygpu._printable import printable
from anygpu._replacing import replacing
from anygpu.tf1._graph import dtypes

DEFAULT_SOURCE_URL = "https://storage.googleapis.com/cvdf-datasets/mnist/"


def _refuse_fake_data(is_wanted: bool) -> None:
    if is_wanted:
        raise NotImplementedError("anygpu's MNIST reader has no fake data")


class DataSet:
    def __init__(
        self,
        images: Any,
        labels: Any,
        fake_data: bool = False,
        one_hot: bool = False,  # only for fake data
        dtype: Any = dtypes.float32,
        reshape: bool = True,
        seed: int | None = None,
    ) -> None:
        _refuse_fake_data(fake_data)
        if dtypes.as_dtype(dtype) not in (dtypes.uint8, dtypes.float32):
            raise TypeError(f"MNIST's images are uint8 or float32, not {dtype!r}")
        if len(images) != len(labels):
            raise ValueError(f"there are {len(images)} images, but {len(labels)} labels")
        if reshape:
            images = images.reshape(len(images), math.prod(images.shape[1:]))
        if dtypes.as_dtype(dtype).is_floating:
            images = images.astype(np.float32) * np.float32(1 / 255)
        self.images, self.labels, self.num_examples = images, labels, len(images)
        self.epochs_completed = 0
        self._order: Any = None
        self._generator: Any = np.random if seed is None else np.random.RandomState(seed)

    def next_batch(
        self, batch_size: int, fake_data: bool = False, shuffle: bool = True
    ) -> tuple[Any, Any]:
        def epoch() -> Any:
            return (self._generator.permutation if shuffle else np.arange)(self.num_examples)

        _refuse_fake_data(fake_data)
        self._order = epoch() if self._order is None else self._order
        while len(self._order) < batch_size and self.num_examples:
            self._order = np.concatenate([self._order, epoch()])
            self.epochs_completed += 1
        chosen, self._order = self._order[:batch_size], self._order[batch_size:]
        return self.images[chosen], self.labels[chosen]


class Datasets(NamedTuple):
    train: DataSet
    validation: DataSet
    test: DataSet


def _read_idx(path: Path, source_url: str) -> Any:
    if not path.exists():
        print(f"Downloading {source_url}{path.name}", file=sys.stderr)
        try:
            with urllib.request.urlopen(source_url + path.name, timeout=60) as response:
                data = response.read()
        except OSError as error:
            raise OSError(
                f"cannot download MNIST ({error}); put its four files into {printable(path.parent)}"
            ) from None
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(data)
    print("Extracting", printable(path))
    try:
        data = gzip.decompress(path.read_bytes())
        shape = struct.unpack_from(f">{data[3]}I", data, 4)
        return np.frombuffer(data, np.uint8, offset=4 + 4 * len(shape)).reshape(shape)
    except (OSError, EOFError, ValueError, IndexError, struct.error) as error:
        raise ValueError(
            f"{printable(path)} is not a complete MNIST file ({error}); delete it"
        ) from None


def read_data_sets(
    train_dir: Any,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: Any = dtypes.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str = DEFAULT_SOURCE_URL,
) -> Datasets:
    def part(name: str) -> tuple[Any, Any]:
        images = _read_idx(Path(train_dir, f"{name}-images-idx3-ubyte.gz"), source_url)
        labels = _read_idx(Path(train_dir, f"{name}-labels-idx1-ubyte.gz"), source_url)
        return images[..., None], np.eye(10)[labels] if one_hot else labels

    _refuse_fake_data(fake_data)
    images, labels = part("train")
    if not 0 <= validation_size <= len(images):
        raise ValueError(f"validation_size is from 0 to {len(images)}, not {validation_size}")
    options = {"dtype": dtype, "reshape": reshape, "seed": seed}
    return Datasets(
        DataSet(images[validation_size:], labels[validation_size:], **options),
        DataSet(images[:validation_size], labels[:validation_size], **options),
        DataSet(*part("t10k"), **options),
    )
