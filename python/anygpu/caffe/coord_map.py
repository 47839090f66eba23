"""How the pixels of a NetSpec's tops line up, which fully convolutional nets need for cropping.

A map (axis, a, b) sends the coordinate x to a * x + b. `axis` is that of the channels, or None.
"""

from typing import Any

import numpy as np

from anygpu.caffe.net_spec import Function, Top, layers

Map = tuple[int | None, Any, Any]

_IDENTITY: Map = None, 1, 0
PASS_THROUGH_LAYERS = [
    *("AbsVal", "BatchNorm", "Bias", "BNLL", "Clip", "Dropout", "Eltwise", "ELU", "Exp", "Log"),
    *("LRN", "MVN", "Power", "PReLU", "ReLU", "ReLU6", "Scale", "Sigmoid", "Split", "Swish"),
    *("TanH", "Threshold"),
]


class UndefinedMapException(Exception):
    """The layer does not keep its input's geometry."""


class AxisMismatchException(Exception):
    """Two layers disagree on which axes are spatial."""


def conv_params(fn: Function) -> tuple[int, Any, Any, Any]:
    """Returns a windowed layer's axis, stride, dilated kernel size and padding."""
    options = fn.params.get("convolution_param", fn.params.get("pooling_param", fn.params))
    if any(name.endswith(("_h", "_w")) for name in options):
        raise AssertionError("give kernel_size, stride and pad as lists, without _h and _w")
    defaults = {"kernel_size": options["kernel_size"], "dilation": 1, "stride": 1, "pad": 0}
    size, dilation, stride, pad = (np.atleast_1d(options.get(*each)) for each in defaults.items())
    return options.get("axis", 1), stride, dilation * (size - 1) + 1, pad


def crop_params(fn: Function) -> tuple[int, Any]:
    """Returns a Crop layer's axis and offset."""
    options = fn.params.get("crop_param", fn.params)
    return options.get("axis", 2), np.atleast_1d(options.get("offset", 0))


def inverse(coord_map: Map) -> Map:
    axis, a, b = coord_map
    return axis, 1 / a, -b / a


def compose(base_map: Map, next_map: Map) -> Map:
    """Returns the map that applies `next_map` and then `base_map`."""
    axes = {base_map[0], next_map[0]} - {None}
    if len(axes) > 1:
        raise AxisMismatchException(f"the channels cannot be in both of the axes {axes}")
    (_, a, b), (_, inner_a, inner_b) = base_map, next_map
    return next(iter(axes), None), a * inner_a, a * inner_b + b


def coord_map(fn: Function) -> Map:
    """Returns the map from the layer's bottom to its top."""
    if fn.type_name in PASS_THROUGH_LAYERS:
        return _IDENTITY
    if fn.type_name == "Crop":
        axis, offset = crop_params(fn)
        return axis - 1, 1, -offset
    if fn.type_name not in ("Convolution", "Deconvolution", "Im2col", "Pooling"):
        raise UndefinedMapException(fn.type_name)
    axis, stride, size, pad = conv_params(fn)
    to_window_center = axis, stride, (size - 1) / 2 - pad
    return to_window_center if fn.type_name == "Deconvolution" else inverse(to_window_center)


def _maps_to(end: Top) -> dict[Top, Map]:
    """Returns the maps to `end` from all tops that lead to it, the nearest first."""
    maps, waiting = {end: _IDENTITY}, [end]
    for top in waiting:
        try:
            step = compose(maps[top], coord_map(top.fn))
        except UndefinedMapException:
            continue
        # A Crop layer's second bottom only gives a size.
        for bottom in top.fn.inputs[: 1 if top.fn.type_name == "Crop" else None]:
            if bottom not in maps:
                maps[bottom] = step
                waiting.append(bottom)
    return maps


def coord_map_from_to(top_from: Top, top_to: Top) -> Map:
    """Returns the map between two tops that have a common ancestor."""
    sources = _maps_to(top_from)
    for ancestor, to_target in _maps_to(top_to).items():
        if ancestor in sources:
            return compose(to_target, inverse(sources[ancestor]))
    raise RuntimeError("the two tops have no common ancestor by way of spatial layers")


def crop(top_from: Top, top_to: Top) -> Any:
    """Returns a Crop layer that lines `top_from` up with `top_to`."""
    axis, a, b = coord_map_from_to(top_from, top_to)
    offset = -np.atleast_1d(b)
    # Programs catch this type, which pycaffe raises.
    if np.any(a != 1):
        raise AssertionError(f"cropping cannot mend the tops' scales, which differ by {a}")
    if np.any(offset < 0) or np.any(offset % 1):
        raise AssertionError(f"cannot crop by the offset {offset}; change the layers' padding")
    first_axis = 2 if axis is None else axis + 1
    options = {"axis": first_axis, "offset": offset.astype(int).tolist()}
    return layers.Crop(top_from, top_to, crop_param=options)
