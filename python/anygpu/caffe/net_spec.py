"""Describes nets in Python: `n.fc = layers.InnerProduct(n.data, num_output=10)`."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from anygpu.caffe.proto import caffe_pb2


def param_name_dict() -> dict[str, str]:
    """For each layer type, the name of the field with its options, without `_param`."""
    return {
        field.message_type.name.removesuffix("Parameter"): field.name.removesuffix("_param")
        for field in caffe_pb2.LayerParameter.DESCRIPTOR.fields
        if field.name.endswith("_param")
    }


_BORROWED_OPTIONS = {"Deconvolution": "convolution", "LSTM": "recurrent", "RNN": "recurrent"}
_OPTIONS = param_name_dict() | _BORROWED_OPTIONS


def _scalar(field: Any, value: Any) -> Any:
    """Converts what the protobuf and the division of Python 2 would have made fit."""
    if isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, int | float) or field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE):
        return value
    if not float(value).is_integer():
        return value
    return bool(value) if field.type == field.TYPE_BOOL else int(value)


def assign_proto(proto: Any, name: str, val: Any) -> None:
    """Sets a field. A dict stands for a message, and a repeated field takes one value or a list."""
    field = proto.DESCRIPTOR.fields_by_name.get(name)
    if field is None:
        raise AttributeError(f"{proto.DESCRIPTOR.name} has no field {name!r}")
    target = getattr(proto, name)
    is_repeated = hasattr(target, "extend")
    is_sequence = isinstance(val, list | tuple | range) or np.ndim(val) > 0
    for item in val if is_repeated and is_sequence else [val]:
        if field.message_type is not None:
            message = target.add() if is_repeated else target
            if not isinstance(item, Mapping):
                message.MergeFrom(item)
                continue
            for key, value in item.items():
                assign_proto(message, key, value)
        elif is_repeated:
            target.append(_scalar(field, item))
        else:
            setattr(proto, name, _scalar(field, item))


class Top:
    """Output `n` of the layer `fn`."""

    def __init__(self, fn: "Function", n: int) -> None:
        self.fn, self.n = fn, n

    def to_proto(self) -> Any:
        """Returns the net that leads to this top."""
        return to_proto(self)


class Function:
    """A layer. Besides its fields, `params` may have `ntop` and `in_place`."""

    def __init__(self, type_name: str, inputs: Iterable[Top], params: dict[str, Any]) -> None:
        self.type_name, self.inputs, self.params = type_name, tuple(inputs), dict(params)
        for index, each in enumerate(self.inputs):
            if not isinstance(each, Top):
                raise TypeError(f"{type_name} input {index} is not a Top (type is {type(each)})")
        self.ntop = self.params.pop("ntop", 1)
        self.in_place = self.params.pop("in_place", False)
        self.tops = tuple(Top(self, n) for n in range(self.ntop))


class _NetWriter:
    """Lists layers after their inputs, and numbers the tops and layers that have no name."""

    def __init__(self, names: dict[Top | Function, str]) -> None:
        self._names = names
        self._counts: Counter[str] = Counter()
        self._layers: dict[Function, Any] = {}

    def net(self, ends: Iterable[Top | Function]) -> Any:
        net = caffe_pb2.NetParameter()
        # A stack, because nets can be deeper than Python's recursion limit.
        waiting = [each.fn if isinstance(each, Top) else each for each in ends][::-1]
        while waiting:
            function = waiting[-1]
            if missing := [top.fn for top in function.inputs if top.fn not in self._layers]:
                waiting.append(missing[0])
            elif waiting.pop() not in self._layers:
                self._write(function, net.layer.add())
        return net

    def _name(self, item: Top | Function, type_name: str) -> str:
        if item not in self._names:
            self._counts[type_name] += 1
            self._names[item] = f"{type_name}{self._counts[type_name]}"
        return self._names[item]

    def _write(self, function: Function, layer: Any) -> None:
        kind = layer.type = function.type_name
        layer.bottom.extend(self._layers[top.fn].top[top.n] for top in function.inputs)
        if function.in_place:
            layer.top.extend(list(layer.bottom))
        else:
            layer.top.extend(self._name(top, kind) for top in function.tops)
        layer.name = self._name(function.tops[0] if function.tops else function, kind)
        options = getattr(layer, f"{_OPTIONS[kind]}_param") if kind in _OPTIONS else layer
        for key, value in function.params.items():
            is_option = key in options.DESCRIPTOR.fields_by_name and not key.endswith("param")
            assign_proto(options if is_option else layer, key, value)
        self._layers[function] = layer


def to_proto(*tops: Top) -> Any:
    """Returns the NetParameter with all layers that lead to the tops."""
    return _NetWriter({}).net(tops)


class NetSpec:
    """Tops, named by the attributes or items that they are assigned to."""

    tops: OrderedDict[str, Top | Function]

    def __init__(self) -> None:
        vars(self)["tops"] = OrderedDict()

    def __setitem__(self, name: str, top: Top | Function) -> None:
        self.tops[name] = top

    __setattr__ = __setitem__

    def __getitem__(self, name: str) -> Any:
        return self.tops[name]

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("tops", ()):
            raise AttributeError(f"the net has no top {name!r}")
        return self.tops[name]

    def __contains__(self, name: str) -> bool:
        return name in self.tops

    def to_proto(self) -> Any:
        for name, top in self.tops.items():
            if not isinstance(top, Top | Function):
                raise TypeError(f"{name!r} must be one top of a layer, not {top!r}")
        return _NetWriter({top: name for name, top in self.tops.items()}).net(self.tops.values())


class Layers:
    """Each attribute makes a layer of that type. It returns the top, or several, or the layer."""

    def __getattr__(self, type_name: str) -> Callable[..., Any]:
        if type_name.startswith("__"):
            raise AttributeError(type_name)

        def make(*inputs: Top, **fields: Any) -> Any:
            function = Function(type_name, inputs, fields)
            return function.tops[0] if function.ntop == 1 else function.tops or function

        return make


class Parameters:
    """Has each layer type's constants, such as `Pooling.MAX`."""

    def __getattr__(self, type_name: str) -> Any:
        return getattr(caffe_pb2, f"{type_name}Parameter")


layers = Layers()
params = Parameters()
