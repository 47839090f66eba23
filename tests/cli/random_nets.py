"""Makes up nets and solvers that Caffe 1.0 can train, and that draw no random numbers in a step."""

import math
import random
from dataclasses import dataclass
from typing import Any

SIDE = 12  # of the images in the database "db"
CLASSES = 3
STAGES = ("a", "b")


class Word(str):
    """A value that a prototxt does not quote."""


def text(fields):
    """Protobuf's text for a dict. A list repeats its field, and None leaves it out."""
    parts = []
    for name, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, dict):
                parts.append(f"{name} {{ {text(value)} }}")
            elif isinstance(value, str) and not isinstance(value, Word):
                parts.append(f'{name}: "{value}"')
            elif value is not None:
                parts.append(f"{name}: {str(value).lower() if isinstance(value, bool) else value}")
    return " ".join(parts)


@dataclass
class Blob:
    name: str
    shape: list[int]
    # Caffe's gradients are wrong if a layer works in place on what an earlier one still needs.
    may_overwrite: bool = False
    is_read: bool = False

    @property
    def rank(self):
        return len(self.shape)

    @property
    def size(self):
        return math.prod(self.shape)


class Chooser(random.Random):
    def chance(self, one_in):
        return self.randrange(one_in) == 0

    def sometimes(self, *values):
        return self.choice(values) if self.chance(2) else None

    def word(self, *words):
        return Word(self.choice(words))

    def divisor(self, number):
        return self.choice([part for part in range(1, number + 1) if number % part == 0])

    def axis(self, blob, first=0):
        """An axis, and one of its two spellings."""
        axis = self.randrange(first, blob.rank)
        return axis, axis - blob.rank if self.chance(4) else axis

    def state(self):
        stages = [stage for stage in STAGES if self.chance(2)]
        return {"level": self.sometimes(0, 1, 2), "stage": stages}


def filler(spread, middle=0):
    return {"type": "uniform", "min": middle - spread, "max": middle + spread}


class Net:
    """Each method that takes a blob adds a layer on it, or nothing if the blob does not suit."""

    def __init__(self, choose):
        self.choose = choose
        self.layers: list[dict[str, Any]] = []
        self.blobs: list[Blob] = []
        self.shared = {}
        self.batch = choose.randint(2, 4)
        self.layers.append(
            {
                "name": "data",
                "type": "Data",
                "top": ["pixels", "label"],
                "data_param": {"source": "db", "batch_size": self.batch, "backend": Word("LMDB")},
                "transform_param": {"scale": 1 / 128, "mean_value": 127.3},
            }
        )
        self.pixels = Blob("pixels", [self.batch, 1, SIDE, SIDE])
        self.label = Blob("label", [self.batch])
        images = choose.choice(
            [[1, 12, 12], [3, 6, 8], [4, 6, 6], [2, 9, 8], [6, 24], [2, 3, 4, 6]]
        )
        self.convolution(self.reshaped(self.pixels, [self.batch, *images]), "Convolution")
        wanted = len(self.layers) + choose.randint(3, 14)
        while len(self.layers) < wanted:
            blob = choose.choice(self.blobs[1:]) if choose.chance(4) else self.blobs[-1]
            if blob.rank > 1 and blob.size < 4000:
                choose.choice(self.STEPS)(self, blob)
        self.classification(self.blobs[-1])
        for blob in [blob for blob in self.blobs if not blob.is_read]:
            choose.choice(self.ENDS)(self, blob)
        self.add("Silence", [self.label, *(blob for blob in self.blobs if not blob.is_read)], [])

    def text(self):
        return "".join(f"layer {{ {text(layer)} }}\n" for layer in self.layers)

    def add(self, kind, bottoms, shapes, *, listed=True, may_overwrite=False, **fields):
        name = f"{kind.lower()}{len(self.layers)}"
        tops = [Blob(f"{name}_{i}", list(shape), may_overwrite) for i, shape in enumerate(shapes)]
        for bottom in bottoms:
            bottom.is_read = True
        self.layers.append(
            {
                "name": name,
                "type": kind,
                "bottom": [bottom.name for bottom in bottoms],
                "top": [top.name for top in tops],
                **fields,
            }
        )
        if listed:
            self.blobs += tops
        return tops[0] if tops else None

    def elementwise(self, kind, x, *, may_overwrite=False, **fields):
        if not x.may_overwrite or x.is_read or self.choose.chance(3):
            return self.add(kind, [x], [x.shape], may_overwrite=may_overwrite, **fields)
        self.add(kind, [x], [], **fields)
        self.layers[-1]["top"] = x.name
        x.may_overwrite, x.is_read = may_overwrite, False
        return x

    def reshaped(self, x, shape, listed=True):
        dims = list(shape)
        if self.choose.chance(2):
            dims[self.choose.randrange(len(dims))] = -1
        return self.add(
            "Reshape", [x], [shape], listed=listed, reshape_param={"shape": {"dim": dims}}
        )

    def fixed(self, shape, binary=False):
        """A blob that depends on the data and gets no gradient."""
        flat = self.reshaped(self.pixels, [self.pixels.size], listed=False)
        size = math.prod(shape)
        tiles = {"axis": 0, "tiles": size // flat.size + 1}
        many = self.add("Tile", [flat], [[size]], listed=False, tile_param=tiles)
        cut = {"axis": 0, "slice_point": size}
        part = self.add("Slice", [many], [[size], []], listed=False, slice_param=cut)
        self.add("Silence", [Blob(self.layers[-1]["top"][1], [])], [])
        if binary:
            part = self.add(
                "Threshold", [part], [[size]], listed=False, threshold_param={"threshold": -0.3}
            )
        return self.reshaped(part, shape, listed=False)

    def specs(self, *shapes):
        """How the blobs of these shapes learn. Some share the parameter of an earlier layer."""
        specs = []
        for shape in shapes:
            spec = {
                "lr_mult": self.choose.sometimes(0, 0.5, 2),
                "decay_mult": self.choose.sometimes(0, 3),
            }
            if not self.choose.chance(3):
                name = f"shared{len(self.shared)}"
                is_new = tuple(shape) not in self.shared
                first = self.shared.setdefault(tuple(shape), {**spec, "name": name})
                # Without lr_mult: 0, Caffe counts a frozen parameter's gradient when it clips.
                repeats = is_new or first["lr_mult"] == 0 or self.choose.chance(2)
                spec = first if repeats else {"name": first["name"]}
            specs.append(spec)
        return specs

    def partner(self, x):
        alike = [blob for blob in self.blobs[1:] if blob.shape == x.shape and blob is not x]
        return self.choose.choice(alike) if alike else self.add("Sigmoid", [x], [x.shape])

    def weights(self, fan_in):
        return {"weight_filler": filler(1.7 / math.sqrt(fan_in)), "bias_filler": filler(0.3)}

    def convolution(self, x, kind=None):
        choose = self.choose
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
            self.add(kind, [x], [shape], may_overwrite=True, convolution_param=options)
            return
        group = choose.divisor(channels) if channels < 9 and choose.chance(2) else 1
        outputs = channels if channels < 9 and choose.chance(2) else group * choose.randint(1, 4)
        filters = (
            [outputs, channels // group] if kind == "Convolution" else [channels, outputs // group]
        )
        has_bias = not choose.chance(3)
        options.update(num_output=outputs, group=group, bias_term=has_bias)
        options.update(self.weights(channels // group * math.prod(sizes)))
        bottoms = [x, self.partner(x)] if choose.chance(8) else [x]
        self.add(
            kind,
            bottoms,
            [[*x.shape[:axis], outputs, *space]] * len(bottoms),
            may_overwrite=True,
            convolution_param=options,
            param=self.specs(*[filters + sizes, [outputs]][: 1 + has_bias]),
        )

    def inner_product(self, x, outputs=None, listed=True):
        axis, spelled = (1, None) if outputs else self.choose.axis(x, 1)
        outputs = outputs or self.choose.randint(2, 6)
        inputs = math.prod(x.shape[axis:])
        transpose = self.choose.chance(3)
        options = {
            "num_output": outputs,
            "axis": spelled,
            "transpose": transpose,
            **self.weights(inputs),
        }
        return self.add(
            "InnerProduct",
            [x],
            [[*x.shape[:axis], outputs]],
            listed=listed,
            may_overwrite=True,
            inner_product_param=options,
            param=self.specs([inputs, outputs] if transpose else [outputs, inputs], [outputs]),
        )

    def pooling(self, x):
        if x.rank != 4:
            return
        options = {"pool": self.choose.word("MAX", "AVE")}
        if self.choose.chance(6):
            self.add(
                "Pooling",
                [x],
                [[*x.shape[:2], 1, 1]],
                pooling_param={**options, "global_pooling": True},
            )
            return
        space = []
        for axis, extent in zip("hw", x.shape[2:], strict=True):
            size = self.choose.randint(1, min(extent, 4))
            stride, pad = self.choose.randint(1, size), self.choose.randint(0, size // 2)
            options.update({f"kernel_{axis}": size, f"stride_{axis}": stride, f"pad_{axis}": pad})
            last = math.ceil((extent + 2 * pad - size) / stride)
            space.append(last + (last * stride < extent + pad))
        self.add("Pooling", [x], [x.shape[:2] + space], may_overwrite=True, pooling_param=options)

    def pyramid(self, x):
        if x.rank == 4 and min(x.shape[2:]) > 1:
            options = {"pyramid_height": 2, "pool": self.choose.word("MAX", "AVE")}
            self.add("SPP", [x], [[x.shape[0], x.shape[1] * 5]], spp_param=options)

    def activation(self, x):
        choose = self.choose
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
            self.elementwise(kind, x, **fields)

    def function(self, x):
        choose = self.choose
        line = {"scale": choose.sometimes(0.5, -0.7), "shift": choose.sometimes(0.3)}
        kind = choose.choice(["AbsVal", "BNLL", "Exp", "Log", "Power", "Softmax"])
        fields = {}
        if kind in ("Exp", "Log", "Power"):
            x = self.add("Sigmoid", [x], [x.shape])
        if kind in ("Log", "Power"):
            line["shift"] = 1.5
        if kind in ("Exp", "Log"):
            fields[f"{kind.lower()}_param"] = {**line, "base": choose.sometimes(2, 3)}
        if kind == "Power":
            fields["power_param"] = {**line, "power": choose.choice([0, 1, 2, 0.5, -1.5])}
        if kind == "Softmax":
            fields["softmax_param"] = {"axis": choose.axis(x)[1]}
        self.add(kind, [x], [x.shape], **fields)

    def normalization(self, x):
        choose = self.choose
        if x.rank == 4 and choose.chance(3):
            options = {
                "local_size": choose.choice([1, 3, 5]),
                "alpha": 0.5,
                "beta": choose.sometimes(0.4),
                "k": choose.sometimes(2),
                "norm_region": choose.word("ACROSS_CHANNELS", "WITHIN_CHANNEL"),
            }
            self.add("LRN", [x], [x.shape], lrn_param=options)
        elif x.rank == 4 and x.shape[2] * x.shape[3] > 3 and choose.chance(2):
            options = {
                "normalize_variance": choose.chance(2),
                "across_channels": choose.chance(2),
                "eps": 0.1,
            }
            self.add("MVN", [x], [x.shape], mvn_param=options)
        elif x.size > 3 * x.shape[1]:
            options = {
                "eps": 0.1,
                "moving_average_fraction": choose.sometimes(0.5),
                "use_global_stats": choose.sometimes(False, False, True),
            }
            self.elementwise("BatchNorm", x, may_overwrite=True, batch_norm_param=options)

    def scale_or_bias(self, x):
        choose = self.choose
        kind = choose.choice(["Scale", "Bias"])
        field = f"{kind.lower()}_param"
        options = (
            {"bias_term": choose.chance(2), "bias_filler": filler(0.3)} if kind == "Scale" else {}
        )
        if choose.chance(3):
            axis = choose.randrange(1, x.rank)
            other = self.add(
                "Reduction",
                [self.partner(x)],
                [x.shape[:axis]],
                listed=False,
                reduction_param={"operation": Word("MEAN"), "axis": axis},
            )
            self.add(kind, [x, other], [x.shape], **{field: {**options, "axis": 0}})
            return
        # From axis 0 on, Caffe's Scale overwrites its gradient where it should add to it.
        axis, spelled = choose.axis(x, int(kind == "Scale"))
        count = choose.randint(-1, x.rank - axis)
        options.update(axis=spelled, num_axes=count, filler=choose.sometimes(filler(0.5, 1)))
        shape = x.shape[axis:] if count < 0 else x.shape[axis : axis + count]
        specs = self.specs(*[shape] * (1 + options.get("bias_term", False)))
        self.elementwise(kind, x, may_overwrite=True, param=specs, **{field: options})

    def stops(self, count):
        """Perhaps no gradient for one of several bottoms."""
        stopped = self.choose.randrange(1, count)
        return [i != stopped for i in range(count)] if self.choose.chance(3) else None

    def eltwise(self, x):
        bottoms = [x, *(self.partner(x) for _ in range(self.choose.randint(1, 2)))]
        options = {"operation": self.choose.word("SUM", "PROD", "MAX")}
        if options["operation"] == "SUM" and self.choose.chance(2):
            options["coeff"] = [self.choose.choice([1, -0.5, 0.7]) for _ in bottoms]
        self.add(
            "Eltwise",
            bottoms,
            [x.shape],
            may_overwrite=True,
            eltwise_param=options,
            propagate_down=self.stops(len(bottoms)),
        )

    def concat(self, x):
        axis, spelled = self.choose.axis(x, 1)
        shape = [extent * (1 + (i == axis)) for i, extent in enumerate(x.shape)]
        options = {"concat_dim": axis} if self.choose.chance(4) else {"axis": spelled}
        self.add(
            "Concat",
            [x, self.partner(x)],
            [shape],
            may_overwrite=True,
            concat_param=options,
            propagate_down=self.stops(2),
        )

    def rearrangement(self, x):
        choose = self.choose
        axis, spelled = choose.axis(x, 1)
        extent = x.shape[axis]

        def resized(*extents):
            return [*x.shape[:axis], *extents, *x.shape[axis + 1 :]]

        kind = choose.choice(
            ["Slice", "Tile", "Flatten", "Reshape", "Crop", "Split", "BatchReindex"]
        )
        if kind == "Slice" and extent > 1:
            point = choose.randrange(1, extent)
            options = {"axis": spelled, "slice_point": point}
            self.add(kind, [x], [resized(point), resized(extent - point)], slice_param=options)
        elif kind == "Tile":
            self.add(kind, [x], [resized(2 * extent)], tile_param={"axis": spelled, "tiles": 2})
        # After these, Caffe's Flatten loses the gradient.
        elif kind == "Flatten" and not x.name.startswith(("reshape", "lstm", "rnn")):
            shape = [*x.shape[:axis], math.prod(x.shape[axis:])]
            self.add(kind, [x], [shape], flatten_param={"axis": spelled})
        elif kind == "Reshape" and x.rank < 5:
            part = choose.divisor(extent)
            self.reshaped(x, resized(part, extent // part))
        elif kind == "Crop":
            kept = [choose.randint(1, whole) for whole in x.shape[axis:]]
            offsets = [choose.randint(0, a - b) for a, b in zip(x.shape[axis:], kept, strict=True)]
            like = self.fixed(x.shape[:axis] + kept)
            self.add(kind, [x, like], [like.shape], crop_param={"axis": spelled, "offset": offsets})
        elif kind == "Split":
            self.add(kind, [x], [x.shape, x.shape])
        elif kind == "BatchReindex":
            self.add(kind, [x, self.fixed([self.batch], binary=True)], [x.shape])

    def embedding(self, x):
        if x.rank == 2 and x.shape[1] < 50:
            options = {"input_dim": CLASSES, "num_output": x.shape[1], **self.weights(4)}
            rows = self.add("Embed", [self.label], [x.shape], embed_param=options)
            self.add("Eltwise", [x, rows], [x.shape])

    def recurrence(self, x):
        """The batch is the steps."""
        if x.rank < 3:
            return
        choose = self.choose
        kind, states = choose.choice([("LSTM", 2), ("RNN", 1)])
        streams, units = x.shape[1], choose.randint(1, 5)
        bottoms = [x, self.fixed(x.shape[:2], binary=True)]
        if choose.chance(3):
            bottoms.append(self.inner_product(self.fixed([streams, 3]), 2, listed=False))
        exposed = [[1, streams, units]] * (states * choose.chance(3))
        bottoms += [self.fixed(shape) for shape in exposed]
        options = {
            "num_output": units,
            "expose_hidden": bool(exposed),
            **self.weights(units + math.prod(x.shape[2:])),
        }
        self.add(
            kind,
            bottoms,
            [[*x.shape[:2], units], *exposed],
            recurrent_param=options,
            param=[{"lr_mult": choose.sometimes(2)}, {"decay_mult": choose.sometimes(0)}],
        )
        if exposed:
            self.add("Silence", [self.blobs.pop() for _ in exposed], [])

    def cell(self, x):
        if x.rank == 2 and x.shape[1] < 20:
            state = self.reshaped(x, [1, *x.shape], listed=False)
            wide = self.inner_product(x, 4 * x.shape[1], listed=False)
            gates = self.reshaped(wide, [1, *wide.shape], listed=False)
            flags = self.fixed([1, self.batch], binary=True)
            self.add("LSTMUnit", [state, gates, flags], [state.shape] * 2, listed=False)
            for name in self.layers[-1]["top"]:
                self.reshaped(Blob(name, state.shape), x.shape)

    def offset(self, x):
        """Adds something that has no bottom, or that takes no gradient."""
        choose = self.choose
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
        term = self.add(kind, bottoms, [x.shape], listed=False, **choices[kind])
        self.add(
            "Eltwise", [x, term], [x.shape], may_overwrite=True, propagate_down=[True, not bottoms]
        )

    def conditional(self, x):
        """A layer that only some phases, stages or levels have."""
        if not x.may_overwrite or x.is_read:
            return
        choose = self.choose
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
        self.add(
            "Bias",
            [x],
            [],
            bias_param={"filler": {"value": 0.4}},
            **{choose.choice(["include", "exclude"]): rules},
        )
        self.layers[-1]["top"] = x.name
        x.is_read = False

    def loss(self, kind, bottoms, **fields):
        weight = self.choose.sometimes(0.3, 2)
        named = weight or not self.choose.chance(4)
        self.add(kind, bottoms, [[]] * bool(named), listed=False, loss_weight=weight, **fields)

    def loss_options(self):
        choose = self.choose
        mode = {"normalization": choose.word("FULL", "VALID", "BATCH_SIZE", "NONE")}
        return {
            "ignore_label": choose.sometimes(1),
            **choose.choice([{}, mode, {"normalize": choose.chance(2)}]),
        }

    def classification(self, x):
        choose = self.choose
        bottoms = [self.inner_product(x, CLASSES, listed=False), self.label]
        kind = choose.choice(
            ["SoftmaxWithLoss", "HingeLoss", "MultinomialLogisticLoss", "InfogainLoss"]
        )
        options = {"top_k": choose.sometimes(2), "ignore_label": choose.sometimes(0)}
        self.add(
            "Accuracy",
            bottoms,
            [[]] * choose.randint(1, 2),
            listed=False,
            accuracy_param=options,
            include={"phase": Word("TEST")},
        )
        if kind == "HingeLoss":
            self.loss(kind, bottoms, hinge_loss_param={"norm": choose.word("L1", "L2")})
        elif kind == "MultinomialLogisticLoss":
            self.loss(kind, [self.add("Softmax", bottoms[:1], [[]], listed=False), self.label])
        elif kind == "InfogainLoss":
            gains = self.fixed([1, 1, CLASSES, CLASSES], binary=True)
            self.loss(
                kind, [*bottoms, gains], loss_param={**self.loss_options(), "normalize": None}
            )
        else:
            self.loss(kind, bottoms, loss_param=self.loss_options())

    def dense_loss(self, x):
        """Scaled down to about the loss of one element."""
        weight = {"loss_weight": 4 / x.size, "listed": False}
        axis, spelled = self.choose.axis(x, 1)
        if x.rank <= 4 and self.choose.chance(3):
            self.add("EuclideanLoss", [x, self.partner(x)], [[]], **weight)
        elif x.shape[axis] > 1 and self.choose.chance(2):
            labels = self.fixed(x.shape[:axis] + x.shape[axis + 1 :], binary=True)
            self.add(
                "SoftmaxWithLoss",
                [x, labels],
                [[]],
                softmax_param={"axis": spelled},
                loss_param=self.loss_options(),
                **weight,
            )
        else:
            self.add(
                "SigmoidCrossEntropyLoss",
                [x, self.fixed(x.shape, binary=True)],
                [[]],
                loss_param=self.loss_options(),
                **weight,
            )

    def contrast(self, x):
        pair = [self.inner_product(x, 2, listed=False) for _ in range(2)]
        options = {"margin": self.choose.sometimes(2), "legacy_version": self.choose.chance(2)}
        self.loss(
            "ContrastiveLoss",
            [*pair, self.fixed([self.batch], binary=True)],
            contrastive_loss_param=options,
        )

    def reduction(self, x):
        options = {
            "operation": self.choose.word("SUM", "ASUM", "SUMSQ", "MEAN"),
            "axis": self.choose.randint(0, 1),
            "coeff": 1 / x.size,
        }
        self.add(
            "Reduction",
            [x],
            [[]],
            listed=False,
            reduction_param=options,
            loss_weight=self.choose.sometimes(0.5, -0.2),
        )

    def weighted(self, x):
        """A loss weight on a top that may have other readers too."""
        self.add("TanH", [x], [x.shape], loss_weight=1 / x.size)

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
    ENDS = (classification, dense_loss, dense_loss, contrast, reduction)


def solver(choose, net):
    # Caffe's Parameter layer keeps only the gradient of the last batch.
    can_accumulate = all(layer["type"] != "Parameter" for layer in net.layers)
    kind = choose.choice(["SGD", "SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam"])
    tests = choose.randint(0, 3)
    policy = choose.choice(["fixed", "step", "multistep", "exp", "inv", "poly", "sigmoid"])
    return {
        **choose.choice(
            [
                {"net": "net.prototxt"},
                {"net": "net.prototxt", "test_net": ["net.prototxt"] * (tests // 2)},
                {"train_net": "net.prototxt", "test_net": ["net.prototxt"] * tests},
            ]
        ),
        **({"solver_type": Word(kind.upper())} if choose.chance(3) else {"type": kind}),
        "base_lr": 0.02,
        "lr_policy": policy,
        "gamma": 0.7,
        "power": 0.8,
        "stepsize": 2,
        "stepvalue": [1, 3],
        "momentum": None if kind in ("AdaGrad", "RMSProp") else choose.sometimes(0.5, 0.9),
        "momentum2": choose.sometimes(0.9),
        "rms_decay": choose.sometimes(0.9),
        # A small one would blow up the rounding errors of gradients that should be zero.
        "delta": 0.1,
        "weight_decay": choose.sometimes(0.01),
        "regularization_type": choose.sometimes("L1"),
        "clip_gradients": choose.sometimes(0.5, 5),
        "iter_size": choose.sometimes(2) if can_accumulate else None,
        "max_iter": choose.randint(3, 4),
        "display": choose.randint(1, 2),
        "average_loss": choose.sometimes(3),
        "train_state": choose.sometimes(choose.state()),
        "test_iter": [choose.randint(1, 2) for _ in range(tests)],
        "test_interval": 2,
        "test_state": choose.sometimes([choose.state() for _ in range(tests)]),
        "test_initialization": choose.sometimes(False),
        "test_compute_loss": choose.chance(3),
        "solver_mode": Word("CPU"),
        "random_seed": 1,
    }


def flags(choose):
    return choose.choice([[], [], ["-level", "1"], ["-stage", "a,b"]])
