"""Layers that combine many elements. Each adds nothing if the blob does not suit."""

import math
from typing import Any


def convolution(net, x, kind=None):
    choose = net.choose
    kind = kind or choose.choice(["Convolution", "Convolution", "Deconvolution", "Im2col"])
    if not 3 <= x.rank <= 5:
        return
    axis = 2 if x.rank > 3 and choose.chance(6) else 1
    space, windows = [], []
    for extent in x.shape[axis + 1 :]:
        size, stride, dilation = (
            choose.randint(1, 3),
            choose.randint(1, 2),
            choose.choice([1, 1, 2]),
        )
        span, pad = (size - 1) * dilation + 1, choose.randint(0, 1)
        if kind == "Deconvolution":
            pad *= (extent - 1) * stride + span > 2
            space.append((extent - 1) * stride + span - 2 * pad)
        else:
            pad = max(pad, (span - extent + 1) // 2)
            space.append((extent + 2 * pad - span) // stride + 1)
        windows.append((size, stride, pad, dilation))
    sizes, strides, pads, dilations = map(list, zip(*windows, strict=True))
    options: dict[str, Any]
    options = {"kernel_size": sizes, "stride": strides, "pad": pads, "dilation": dilations}
    if len(space) == 2 and choose.chance(3):
        pairs = {"kernel": sizes, "stride": strides, "pad": pads}
        options = {f"{name}_{'hw'[i]}": pairs[name][i] for name in pairs for i in (0, 1)}
        options["dilation"] = dilations
    options["axis"], channels = axis, x.shape[axis]
    if kind == "Im2col":
        shape = [*x.shape[:axis], channels * math.prod(sizes), *space]
        net.add(kind, [x], [shape], may_overwrite=True, convolution_param=options)
        return
    group = choose.divisor(channels) if channels < 9 and choose.chance(2) else 1
    outputs = channels if channels < 9 and choose.chance(2) else group * choose.randint(1, 4)
    filters = (
        [outputs, channels // group] if kind == "Convolution" else [channels, outputs // group]
    )
    has_bias = not choose.chance(3)
    options.update(num_output=outputs, group=group, bias_term=has_bias)
    options.update(net.weights(channels // group * math.prod(sizes)))
    bottoms = [x, net.partner(x)] if choose.chance(8) else [x]
    net.add(
        kind,
        bottoms,
        [[*x.shape[:axis], outputs, *space]] * len(bottoms),
        may_overwrite=True,
        convolution_param=options,
        param=net.specs(*[filters + sizes, [outputs]][: 1 + has_bias]),
    )


def inner_product(net, x, outputs=None, listed=True):
    axis, spelled = (1, None) if outputs else net.choose.axis(x, 1)
    outputs = outputs or net.choose.randint(2, 6)
    inputs = math.prod(x.shape[axis:])
    transpose = net.choose.chance(3)
    options = {
        "num_output": outputs,
        "axis": spelled,
        "transpose": transpose,
        **net.weights(inputs),
    }
    return net.add(
        "InnerProduct",
        [x],
        [[*x.shape[:axis], outputs]],
        listed=listed,
        may_overwrite=True,
        inner_product_param=options,
        param=net.specs([inputs, outputs] if transpose else [outputs, inputs], [outputs]),
    )


def pooling(net, x):
    if x.rank != 4:
        return
    options = {"pool": net.choose.word("MAX", "AVE")}
    if net.choose.chance(6):
        net.add(
            "Pooling",
            [x],
            [[*x.shape[:2], 1, 1]],
            pooling_param={**options, "global_pooling": True},
        )
        return
    space = []
    for axis, extent in zip("hw", x.shape[2:], strict=True):
        size = net.choose.randint(1, min(extent, 4))
        stride, pad = net.choose.randint(1, size), net.choose.randint(0, size // 2)
        options.update({f"kernel_{axis}": size, f"stride_{axis}": stride, f"pad_{axis}": pad})
        last = math.ceil((extent + 2 * pad - size) / stride)
        space.append(last + (last * stride < extent + pad))
    net.add("Pooling", [x], [x.shape[:2] + space], may_overwrite=True, pooling_param=options)


def pyramid(net, x):
    if x.rank == 4 and min(x.shape[2:]) > 1:
        options = {"pyramid_height": 2, "pool": net.choose.word("MAX", "AVE")}
        net.add("SPP", [x], [[x.shape[0], x.shape[1] * 5]], spp_param=options)
