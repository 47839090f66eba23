"""A net, over the engine in src/caffe/interactive."""

import functools
import os
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from anygpu import _pycaffe
from anygpu.caffe._blobs import Blob, BlobVec, Floats
from anygpu.caffe._layers import ConnectedLayer, Layer, MemoryData, net_options
from anygpu.caffe._settings import current_settings, live_nets
from anygpu.caffe.proto import caffe_pb2

FileName = str | bytes | os.PathLike[str]
Arrays = dict[str, Floats]
LayerCallback = Callable[[int], object]


def existing(name: FileName) -> Path:
    path = Path(os.fsdecode(name))
    if not path.exists():
        raise RuntimeError(f"Could not open file {path}")
    return path


def _share(engine: _pycaffe.Net, layer: int, index: int, blob: Blob) -> None:
    engine.share_parameter(layer, index, blob._engine)


def _joined(batches: list[Arrays], given: Mapping[str, Any], size: int) -> Arrays:
    """Drops the rows that come from padding the given arrays to whole batches of that size."""
    padding = -len(next(iter(given.values()))) % size
    whole = {name: np.concatenate([each[name] for each in batches]) for name in batches[0]}
    return {
        name: array[: len(array) - padding] if len(batches[0][name]) == size else array
        for name, array in whole.items()
    }


def _copied(arrays: Arrays) -> Arrays:
    return {name: np.array(array, ndmin=1) for name, array in arrays.items()}


class Net:
    """Net(network_file, phase, level=0, stages=None, weights=None), or Net(file, weights, phase)"""

    def __init__(self, network_file: FileName, *arguments: Any, **options: Any) -> None:
        if arguments and isinstance(arguments[0], str | bytes | os.PathLike):
            options["weights"], arguments = arguments[0], arguments[1:]
        self.__read(network_file, *arguments, **options)

    def __read(
        self,
        file: FileName,
        phase: int,
        level: int = 0,
        stages: Iterable[str] | None = None,
        weights: FileName | None = None,
    ) -> None:
        if phase not in (caffe_pb2.TRAIN, caffe_pb2.TEST):
            raise ValueError(f"the phase must be caffe.TRAIN or caffe.TEST, not {phase!r}")
        path, is_training = existing(file), bool(phase == caffe_pb2.TRAIN)
        owned: list[ConnectedLayer] = []
        options = net_options(owned)
        self.__adopt(_pycaffe.Net(path, is_training, level, list(stages or ()), options), owned)
        if weights is not None:
            self.copy_from(weights)

    @classmethod
    def _of_solver(cls, engine: _pycaffe.Net, owned: list[ConnectedLayer]) -> Self:
        net = cls.__new__(cls)
        net.__adopt(engine, owned)
        return net

    def __adopt(self, engine: _pycaffe.Net, owned: list[ConnectedLayer]) -> None:
        self._engine, self.__owned = engine, owned
        self.__callbacks: dict[tuple[bool, bool], list[LayerCallback]] = {}
        indices = range(engine.layer_count)
        self._layer_names = [engine.layer_name(index) for index in indices]
        self._blob_names = names = engine.blob_names
        self._blobs = [Blob(each) for each in engine.blobs]
        self._blob_loss_weights = [each.loss_weight for each in engine.blobs]
        self._inputs, self._outputs = engine.inputs, engine.outputs
        self._top_ids, self._bottom_ids = engine.top_ids, engine.bottom_ids

        def blob_names(ids_of: Callable[[int], list[int]]) -> OrderedDict[str, list[str]]:
            lists = ([names[each] for each in ids_of(index)] for index in indices)
            return OrderedDict(zip(self._layer_names, lists, strict=True))

        self.name = engine.name
        self.layers = [self.__layer(index) for index in indices]
        self.layer_dict = OrderedDict(zip(self._layer_names, self.layers, strict=True))
        self.blobs = OrderedDict(zip(names, self._blobs, strict=True))
        self.blob_loss_weights = OrderedDict(zip(names, self._blob_loss_weights, strict=True))
        named = zip(self._layer_names, self.layers, strict=True)
        self.params = OrderedDict((name, layer.blobs) for name, layer in named if layer.blobs)
        self.inputs = [names[each] for each in self._inputs]
        self.outputs = [names[each] for each in self._outputs]
        self.top_names, self.bottom_names = blob_names(self._top_ids), blob_names(self._bottom_ids)
        live_nets.add(self)

    def __layer(self, index: int) -> Layer:
        connected: Any = self._engine.python_layer(index)
        layer = Layer() if connected is None else connected.layer
        if connected is None:
            layer.type = self._engine.layer_type(index)
        share = functools.partial(_share, self._engine, index)
        layer.blobs = BlobVec(map(Blob, self._engine.parameters(index)), share)
        return layer

    def __index(self, layer: str) -> int:
        if layer not in self.layer_dict:
            raise ValueError(f"{layer!r} is not a layer; the net has {', '.join(self.layer_dict)}")
        return self._layer_names.index(layer)

    def __assign(self, part: str, arrays: Mapping[str, Any], names: list[str]) -> None:
        if arrays and set(arrays) != set(names):
            raise ValueError(f"the arguments {sorted(arrays)} must be the blobs {sorted(names)}")
        for name, array in arrays.items():
            blob = self.blobs[name]
            if np.shape(array)[:1] != blob.shape[:1]:
                raise ValueError(
                    f'"{name}" has the shape {blob.shape}, and the array {np.shape(array)} has '
                    "another batch size; reshape the blob first"
                )
            getattr(blob, part)[...] = array

    def _forward(self, first: int, last: int) -> None:
        self._engine.move_to(current_settings())
        self._engine.forward(first, last)

    def _backward(self, first: int, last: int) -> None:
        self._engine.move_to(current_settings())
        self._engine.backward(first, last)

    def forward(
        self,
        blobs: Sequence[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **kwargs: Any,
    ) -> Arrays:
        """Runs the layers from `start` to `end`. Returns the last ones' tops, and `blobs`.

        Keyword arguments fill the net's inputs. The next pass overwrites the results.
        """
        first = 0 if start is None else self.__index(start)
        last = len(self.layers) - 1 if end is None else self.__index(end)
        names = [*(self.outputs if end is None else self.top_names[end]), *(blobs or ())]
        self.__assign("data", kwargs, self.inputs)
        for name in names:
            self.blobs[name]._engine.watch()
        self._forward(first, last)
        return {name: self.blobs[name].data for name in names}

    def backward(
        self,
        diffs: Sequence[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **kwargs: Any,
    ) -> Arrays:
        """Goes back from `start` to `end`. Returns the diffs of the last bottoms, and of `diffs`.

        Keyword arguments fill the diffs of the net's outputs. Those of parameters add up.
        """
        first = len(self.layers) - 1 if start is None else self.__index(start)
        last = 0 if end is None else self.__index(end)
        names = [*(self.inputs if end is None else self.bottom_names[end]), *(diffs or ())]
        self.__assign("diff", kwargs, self.outputs)
        self._backward(first, last)
        return {name: self.blobs[name].diff for name in names}

    def forward_all(self, blobs: Sequence[str] | None = None, **kwargs: Any) -> Arrays:
        """Like forward(), for inputs with any number of items."""
        batches = [_copied(self.forward(blobs, **batch)) for batch in self._batch(kwargs)]
        return _joined(batches, kwargs, self._blobs[0].shape[0])

    def forward_backward_all(
        self, blobs: Sequence[str] | None = None, diffs: Sequence[str] | None = None, **kwargs: Any
    ) -> tuple[Arrays, Arrays]:
        """Runs both passes over any number of items, from inputs and the diffs of outputs."""
        if unknown := kwargs.keys() - {*self.inputs, *self.outputs}:
            raise ValueError(f"{sorted(unknown)} are neither inputs nor outputs of the net")
        data, gradients = [], []
        for batch in self._batch(kwargs):
            inputs = {name: batch[name] for name in self.inputs if name in batch}
            outputs = {name: batch[name] for name in self.outputs if name in batch}
            data.append(_copied(self.forward(blobs, **inputs)))
            gradients.append(_copied(self.backward(diffs, **outputs)))
        size = self._blobs[0].shape[0]
        return _joined(data, kwargs, size), _joined(gradients, kwargs, size)

    def _batch(self, blobs: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        """Cuts arrays into batches, and fills up the last one with zeros."""
        counts = {len(array) for array in blobs.values()}
        if len(counts) != 1 or 0 in counts:
            raise ValueError("give arrays for the net's inputs, all with the same number of items")
        size = self._blobs[0].shape[0]
        for first in range(0, counts.pop(), size):
            parts = {name: np.asarray(array[first : first + size]) for name, array in blobs.items()}
            yield {
                name: np.pad(part, [(0, size - len(part))] + [(0, 0)] * (part.ndim - 1))
                for name, part in parts.items()
            }

    def set_input_arrays(self, data: Floats, labels: Floats) -> None:
        """Gives the first layer, of the type MemoryData, the arrays that it goes through."""
        if not isinstance(self.layers[0], MemoryData):
            raise RuntimeError("set_input_arrays() needs a net whose first layer is MemoryData")
        self.layers[0].set_arrays(data, labels)

    _set_input_arrays = set_input_arrays

    def reshape(self) -> None:
        """Adapts the shapes of all blobs to those of the inputs."""
        self._engine.reshape()

    def clear_param_diffs(self) -> None:
        self._engine.clear_parameter_diffs()

    def copy_from(self, weights: FileName) -> None:
        """Loads the parameters of the layers that the file has, matched by name."""
        self._engine.load(existing(weights))

    load_hdf5 = copy_from

    def share_with(self, other: "Net") -> None:
        """From now on, layers use the parameters of the other net's layers of the same names."""
        self._engine.share_with(other._engine)

    def save(self, filename: FileName) -> None:
        self._engine.save(Path(os.fsdecode(filename)))

    def save_hdf5(self, filename: FileName) -> None:
        self._engine.save_hdf5(Path(os.fsdecode(filename)))

    def __add_callback(self, callback: LayerCallback, *, is_forward: bool, is_done: bool) -> None:
        """The callback gets each layer's index. Layers then run one by one, which is slow."""
        self.__callbacks.setdefault((is_forward, is_done), []).append(callback)
        net = weakref.proxy(self)

        def hook(is_forward: bool, is_done: bool, layer: int) -> None:
            for each in net.__callbacks.get((is_forward, is_done), ()):
                each(layer)

        self._engine.set_hook(hook)

    before_forward = functools.partialmethod(__add_callback, is_forward=True, is_done=False)
    after_forward = functools.partialmethod(__add_callback, is_forward=True, is_done=True)
    before_backward = functools.partialmethod(__add_callback, is_forward=False, is_done=False)
    after_backward = functools.partialmethod(__add_callback, is_forward=False, is_done=True)
