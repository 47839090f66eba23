"""The layers between the data and the losses. Each adds nothing if the blob does not suit."""

import math
from typing import Any

from .choices import STAGES, Word, filler
from .net import CLASSES, Blob
from .windows import convolution, inner_product, pooling, pyramid


def activation(net, x):
    choose = net.choose
    shared = choose.chance(2)
    kind, fields = choose.choice(
        [
            ("ReLU", {"relu_param": {"negative_slope": choose.sometimes(0.1)}}),
            ("ReLU", {}),
            ("TanH", {}),
            ("Sigmoid", {}),
            ("ELU", {"elu_param": {"alpha": choose.sometimes(0.5)}}),
            (
                "PReLU",
                {
                    "prelu_param": {
                        "channel_shared": shared,
                        "filler": choose.sometimes(filler(0.5)),
                    }
                },
            ),
            ("Dropout", {"phase": Word("TEST")}),
        ]
    )
    if kind != "PReLU" or x.rank <= 4:
        net.elementwise(kind, x, **fields)


def function(net, x):
    choose = net.choose
    line = {"scale": choose.sometimes(0.5, -0.7), "shift": choose.sometimes(0.3)}
    kind = choose.choice(["AbsVal", "BNLL", "Exp", "Log", "Power", "Softmax"])
    fields = {}
    if kind in ("Exp", "Log", "Power"):
        x = net.add("Sigmoid", [x], [x.shape])
    if kind in ("Log", "Power"):
        line["shift"] = 1.5
    if kind in ("Exp", "Log"):
        fields[f"{kind.lower()}_param"] = {**line, "base": choose.sometimes(2, 3)}
    if kind == "Power":
        fields["power_param"] = {**line, "power": choose.choice([0, 1, 2, 0.5, -1.5])}
    if kind == "Softmax":
        fields["softmax_param"] = {"axis": choose.axis(x)[1]}
    net.add(kind, [x], [x.shape], **fields)


def normalization(net, x):
    choose = net.choose
    if x.rank == 4 and choose.chance(3):
        options = {
            "local_size": choose.choice([1, 3, 5]),
            "alpha": 0.5,
            "beta": choose.sometimes(0.4),
            "k": choose.sometimes(2),
            "norm_region": choose.word("ACROSS_CHANNELS", "WITHIN_CHANNEL"),
        }
        net.add("LRN", [x], [x.shape], lrn_param=options)
    elif x.rank == 4 and x.shape[2] * x.shape[3] > 3 and choose.chance(2):
        options = {
            "normalize_variance": choose.chance(2),
            "across_channels": choose.chance(2),
            "eps": 0.1,
        }
        net.add("MVN", [x], [x.shape], mvn_param=options)
    elif x.size > 3 * x.shape[1]:
        options = {
            "eps": 0.1,
            "moving_average_fraction": choose.sometimes(0.5),
            "use_global_stats": choose.sometimes(False, False, True),
        }
        net.elementwise("BatchNorm", x, may_overwrite=True, batch_norm_param=options)


def scale_or_bias(net, x):
    choose = net.choose
    kind = choose.choice(["Scale", "Bias"])
    field = f"{kind.lower()}_param"
    options = {"bias_term": choose.chance(2), "bias_filler": filler(0.3)} if kind == "Scale" else {}
    if choose.chance(3):
        axis = choose.randrange(1, x.rank)
        other = net.add(
            "Reduction",
            [net.partner(x)],
            [x.shape[:axis]],
            listed=False,
            reduction_param={"operation": Word("MEAN"), "axis": axis},
        )
        net.add(kind, [x, other], [x.shape], **{field: {**options, "axis": 0}})
        return
    # From axis 0 on, Caffe's Scale overwrites its gradient where it should add to it.
    axis, spelled = choose.axis(x, int(kind == "Scale"))
    count = choose.randint(-1, x.rank - axis)
    options.update(axis=spelled, num_axes=count, filler=choose.sometimes(filler(0.5, 1)))
    shape = x.shape[axis:] if count < 0 else x.shape[axis : axis + count]
    specs = net.specs(*[shape] * (1 + options.get("bias_term", False)))
    net.elementwise(kind, x, may_overwrite=True, param=specs, **{field: options})


def stops(net, count):
    """Perhaps no gradient for one of several bottoms."""
    stopped = net.choose.randrange(1, count)
    return [i != stopped for i in range(count)] if net.choose.chance(3) else None


def eltwise(net, x):
    bottoms = [x, *(net.partner(x) for _ in range(net.choose.randint(1, 2)))]
    options = {"operation": net.choose.word("SUM", "PROD", "MAX")}
    if options["operation"] == "SUM" and net.choose.chance(2):
        options["coeff"] = [net.choose.choice([1, -0.5, 0.7]) for _ in bottoms]
    net.add(
        "Eltwise",
        bottoms,
        [x.shape],
        may_overwrite=True,
        eltwise_param=options,
        propagate_down=stops(net, len(bottoms)),
    )


def concat(net, x):
    axis, spelled = net.choose.axis(x, 1)
    shape = [extent * (1 + (i == axis)) for i, extent in enumerate(x.shape)]
    options = {"concat_dim": axis} if net.choose.chance(4) else {"axis": spelled}
    net.add(
        "Concat",
        [x, net.partner(x)],
        [shape],
        may_overwrite=True,
        concat_param=options,
        propagate_down=stops(net, 2),
    )


def rearrangement(net, x):
    choose = net.choose
    axis, spelled = choose.axis(x, 1)
    extent = x.shape[axis]

    def resized(*extents):
        return [*x.shape[:axis], *extents, *x.shape[axis + 1 :]]

    kind = choose.choice(["Slice", "Tile", "Flatten", "Reshape", "Crop", "Split", "BatchReindex"])
    if kind == "Slice" and extent > 1:
        point = choose.randrange(1, extent)
        options = {"axis": spelled, "slice_point": point}
        net.add(kind, [x], [resized(point), resized(extent - point)], slice_param=options)
    elif kind == "Tile":
        net.add(kind, [x], [resized(2 * extent)], tile_param={"axis": spelled, "tiles": 2})
    # After these, Caffe's Flatten loses the gradient.
    elif kind == "Flatten" and not x.name.startswith(("reshape", "lstm", "rnn")):
        shape = [*x.shape[:axis], math.prod(x.shape[axis:])]
        net.add(kind, [x], [shape], flatten_param={"axis": spelled})
    elif kind == "Reshape" and x.rank < 5:
        part = choose.divisor(extent)
        net.reshaped(x, resized(part, extent // part))
    elif kind == "Crop":
        kept = [choose.randint(1, whole) for whole in x.shape[axis:]]
        offsets = [choose.randint(0, a - b) for a, b in zip(x.shape[axis:], kept, strict=True)]
        like = net.fixed(x.shape[:axis] + kept)
        net.add(kind, [x, like], [like.shape], crop_param={"axis": spelled, "offset": offsets})
    elif kind == "Split":
        net.add(kind, [x], [x.shape, x.shape])
    elif kind == "BatchReindex":
        net.add(kind, [x, net.fixed([net.batch], binary=True)], [x.shape])


def embedding(net, x):
    if x.rank == 2 and x.shape[1] < 50:
        options = {"input_dim": CLASSES, "num_output": x.shape[1], **net.weights(4)}
        rows = net.add("Embed", [net.label], [x.shape], embed_param=options)
        net.add("Eltwise", [x, rows], [x.shape])


def recurrence(net, x):
    """The batch is the steps."""
    if x.rank < 3:
        return
    choose = net.choose
    kind, states = choose.choice([("LSTM", 2), ("RNN", 1)])
    streams, units = x.shape[1], choose.randint(1, 5)
    bottoms = [x, net.fixed(x.shape[:2], binary=True)]
    if choose.chance(3):
        bottoms.append(inner_product(net, net.fixed([streams, 3]), 2, listed=False))
    exposed = [[1, streams, units]] * (states * choose.chance(3))
    bottoms += [net.fixed(shape) for shape in exposed]
    options = {
        "num_output": units,
        "expose_hidden": bool(exposed),
        **net.weights(units + math.prod(x.shape[2:])),
    }
    net.add(
        kind,
        bottoms,
        [[*x.shape[:2], units], *exposed],
        recurrent_param=options,
        param=[{"lr_mult": choose.sometimes(2)}, {"decay_mult": choose.sometimes(0)}],
    )
    if exposed:
        net.add("Silence", [net.blobs.pop() for _ in exposed], [])


def cell(net, x):
    if x.rank == 2 and x.shape[1] < 20:
        state = net.reshaped(x, [1, *x.shape], listed=False)
        wide = inner_product(net, x, 4 * x.shape[1], listed=False)
        gates = net.reshaped(wide, [1, *wide.shape], listed=False)
        flags = net.fixed([1, net.batch], binary=True)
        net.add("LSTMUnit", [state, gates, flags], [state.shape] * 2, listed=False)
        for name in net.layers[-1]["top"]:
            net.reshaped(Blob(name, state.shape), x.shape)


def offset(net, x):
    """Adds something that has no bottom, or that takes no gradient."""
    choose = net.choose
    kind = choose.choice(["Parameter", "DummyData", "Threshold", "ArgMax", "TanH"])
    choices: dict[str, dict[str, Any]] = {
        "Parameter": {"parameter_param": {"shape": {"dim": x.shape}}},
        "DummyData": {
            "dummy_data_param": {"shape": {"dim": x.shape}, "data_filler": {"value": 0.2}}
        },
        "Threshold": {"threshold_param": {"threshold": 0.123}},
        "ArgMax": {"argmax_param": {"axis": 1, "top_k": x.shape[1], "out_max_val": True}},
        "TanH": {},
    }
    bottoms = [] if kind in ("Parameter", "DummyData") else [x]
    term = net.add(kind, bottoms, [x.shape], listed=False, **choices[kind])
    net.add("Eltwise", [x, term], [x.shape], may_overwrite=True, propagate_down=[True, not bottoms])


def conditional(net, x):
    """A layer that only some phases, stages or levels have."""
    if not x.may_overwrite or x.is_read:
        return
    choose = net.choose
    rules = [
        dict(
            choose.sample(
                [
                    ("phase", choose.word("TRAIN", "TEST")),
                    ("stage", choose.choice(STAGES)),
                    ("not_stage", choose.choice(STAGES)),
                    ("min_level", 1),
                    ("max_level", 1),
                ],
                choose.randint(1, 2),
            )
        )
        for _ in range(choose.randint(1, 2))
    ]
    net.add(
        "Bias",
        [x],
        [],
        bias_param={"filler": {"value": 0.4}},
        **{choose.choice(["include", "exclude"]): rules},
    )
    net.layers[-1]["top"] = x.name
    x.is_read = False


def weighted(net, x):
    """A loss weight on a top that may have other readers too."""
    net.add("TanH", [x], [x.shape], loss_weight=1 / x.size)


STEPS = (
    convolution,
    convolution,
    inner_product,
    pooling,
    pooling,
    pyramid,
    activation,
    activation,
    function,
    normalization,
    normalization,
    scale_or_bias,
    eltwise,
    concat,
    rearrangement,
    rearrangement,
    embedding,
    recurrence,
    cell,
    offset,
    conditional,
    conditional,
    weighted,
)
