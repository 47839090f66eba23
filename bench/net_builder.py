"""A description of a classifier, from which both its prototxt and its PyTorch module are made."""

import math
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Blob:
    """A tensor's name and the shape of one sample, which is `channels` x `side` x `side`."""

    name: str
    channels: int
    side: int


@dataclass(frozen=True)
class Convolution:
    outputs: int
    size: int
    stride: int
    pad: int
    groups: int
    bias: bool


@dataclass(frozen=True)
class Dense:
    outputs: int


@dataclass(frozen=True)
class BatchNorm:
    """Batch normalization with a learned scale and bias."""

    epsilon: float


@dataclass(frozen=True)
class Pooling:
    kind: Literal["MAX", "AVE"]
    size: int
    stride: int
    pad: int
    rounds_up: bool


@dataclass(frozen=True)
class Dropout:
    ratio: float


Plain = Literal["ReLU", "ReLU6", "Sum", "Concat", "GlobalAverage"]
Operation = Convolution | Dense | BatchNorm | Pooling | Dropout | Plain


@dataclass(frozen=True)
class Layer:
    operation: Operation
    bottoms: tuple[Blob, ...]
    top: Blob

    @property
    def name(self) -> str:
        return self.top.name


@dataclass
class Net:
    """Each method appends a layer and returns its top. The last top holds the classes' scores."""

    name: str
    images: Blob
    layers: list[Layer] = field(default_factory=list)

    @property
    def scores(self) -> Blob:
        return self.layers[-1].top

    def convolution(
        self,
        name: str,
        x: Blob,
        outputs: int,
        size: int,
        *,
        stride: int = 1,
        pad: int = 0,
        groups: int = 1,
        bias: bool = True,
    ) -> Blob:
        top = Blob(name, outputs, (x.side + 2 * pad - size) // stride + 1)
        return self._append(Convolution(outputs, size, stride, pad, groups, bias), top, x)

    def dense(self, name: str, x: Blob, outputs: int) -> Blob:
        return self._append(Dense(outputs), Blob(name, outputs, 1), x)

    def pooling(
        self,
        name: str,
        x: Blob,
        kind: Literal["MAX", "AVE"],
        size: int,
        stride: int,
        *,
        pad: int = 0,
        rounds_up: bool = False,
    ) -> Blob:
        rounded = math.ceil if rounds_up else math.floor
        top = Blob(name, x.channels, rounded((x.side + 2 * pad - size) / stride) + 1)
        return self._append(Pooling(kind, size, stride, pad, rounds_up), top, x)

    def global_average(self, name: str, x: Blob) -> Blob:
        return self._append("GlobalAverage", Blob(name, x.channels, 1), x)

    def concat(self, name: str, *parts: Blob) -> Blob:
        top = Blob(name, sum(part.channels for part in parts), parts[0].side)
        return self._append("Concat", top, *parts)

    def apply(self, name: str, operation: Operation, *bottoms: Blob) -> Blob:
        """Appends an operation that keeps the shape."""
        return self._append(operation, Blob(name, bottoms[0].channels, bottoms[0].side), *bottoms)

    def _append(self, operation: Operation, top: Blob, *bottoms: Blob) -> Blob:
        self.layers.append(Layer(operation, bottoms, top))
        return top
