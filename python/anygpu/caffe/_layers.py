"""The layers that run in Python: a program's own, and MemoryData."""

import functools
import importlib
import weakref
from typing import Any

import numpy as np

from anygpu import _pycaffe
from anygpu.caffe._blobs import Blob, BlobVec, Floats
from anygpu.caffe._log import log, warn
from anygpu.caffe._settings import current_settings, next_seed
from anygpu.caffe.proto import caffe_pb2


def layer_type_list() -> list[str]:
    return _pycaffe.layer_types()


class Layer:
    """A layer of a net, and the base class of Python layers."""

    type = "Python"
    param_str: str
    param_str_: str  # its name until 2015, and in Faster R-CNN
    phase: int

    def __init__(self, param: Any = None) -> None:
        """`param` is the layer's LayerParameter."""

    @functools.cached_property
    def blobs(self) -> BlobVec:
        return BlobVec()

    def setup(self, bottom: list[Blob], top: list[Blob]) -> None:
        """Runs once, when the net is made."""

    def reshape(self, bottom: list[Blob], top: list[Blob]) -> None:
        """Gives the tops their shapes, after setup() and before each forward()."""

    def forward(self, bottom: list[Blob], top: list[Blob]) -> None:
        raise NotImplementedError(f"the layer {self.__class__.__name__} needs a forward()")

    def backward(self, top: list[Blob], propagate_down: list[bool], bottom: list[Blob]) -> None:
        raise NotImplementedError(f"the layer {self.__class__.__name__} needs a backward()")


class MemoryData(Layer):
    """Goes through arrays in batches, again and again. It sees later changes to them."""

    type = "MemoryData"

    def __init__(self, param: Any) -> None:
        sizes = param.memory_data_param
        self._name = param.name
        self._shape = sizes.batch_size, sizes.channels, sizes.height, sizes.width
        self._arrays: tuple[Floats, Floats] | None = None
        self._position = 0
        if 0 in self._shape:
            raise ValueError(f'layer "{param.name}" needs batch_size, channels, height and width')
        if param.HasField("transform_param"):
            warn(f'As in Caffe, layer "{param.name}" does not apply its transform_param to arrays')

    def set_arrays(self, data: Floats, labels: Floats) -> None:
        batch, *item = self._shape
        if list(data.shape[1:]) != item:
            raise RuntimeError(f"the data have the shape {data.shape}, but an item must be {item}")
        if labels.size != len(data) or len(labels) != len(data):
            raise RuntimeError(f"{len(data)} items need as many labels, not {labels.shape}")
        if len(data) == 0 or len(data) % batch != 0:
            raise RuntimeError(f"{len(data)} items are not a multiple of the batch size, {batch}")
        self._arrays, self._position = (data, labels), 0

    def setup(self, bottom: list[Blob], top: list[Blob]) -> None:
        top[0].reshape(*self._shape)
        top[1].reshape(self._shape[0])

    def forward(self, bottom: list[Blob], top: list[Blob]) -> None:
        if self._arrays is None:
            raise RuntimeError(f'layer "{self._name}" has no data; call set_input_arrays() first')
        batch = self._shape[0]
        for blob, array, shape in zip(
            top, self._arrays, (self._shape, (batch, 1, 1, 1)), strict=True
        ):
            blob.reshape(*shape)
            blob.data[...] = np.reshape(array[self._position : self._position + batch], shape)
        self._position = (self._position + batch) % len(self._arrays[0])

    def backward(self, top: list[Blob], propagate_down: list[bool], bottom: list[Blob]) -> None:
        """It has no bottoms."""


def _make_layer(param: Any) -> Any:
    if param.type == "MemoryData":
        return MemoryData(param)
    options = param.python_param
    if not options.module or not options.layer:
        raise ValueError(f'layer "{param.name}": python_param needs a module and a layer')
    layer = getattr(importlib.import_module(options.module), options.layer)(param)
    if not isinstance(layer, Layer):
        raise TypeError(f'layer "{param.name}": {options.layer} must derive from caffe.Layer')
    layer.param_str = layer.param_str_ = options.param_str
    layer.phase = param.phase
    return layer


class ConnectedLayer:
    """A layer with its bottoms and tops, as the engine calls it."""

    def __init__(
        self, options: bytes, bottoms: list[_pycaffe.Blob], tops: list[_pycaffe.Blob]
    ) -> None:
        self.layer = _make_layer(caffe_pb2.LayerParameter.FromString(options))
        self._bottom, self._top = list(map(Blob, bottoms)), list(map(Blob, tops))
        self.layer.setup(self._bottom, self._top)

    def parameters(self) -> list[_pycaffe.Blob]:
        return [blob._engine for blob in self.layer.blobs]

    def reshape(self) -> None:
        self.layer.reshape(self._bottom, self._top)

    def forward(self) -> None:
        self.layer.forward(self._bottom, self._top)

    def backward(self, propagate_down: list[bool]) -> None:
        self.layer.backward(self._top, propagate_down, self._bottom)


def net_options(owner: list[ConnectedLayer]) -> _pycaffe.NetOptions:
    """Only `owner` keeps the layers alive, because Python cannot collect a cycle through C++."""

    def connect(*arguments: Any) -> Any:
        owner.append(ConnectedLayer(*arguments))
        return weakref.proxy(owner[-1])

    return _pycaffe.NetOptions(current_settings(), next_seed(), connect, log)
