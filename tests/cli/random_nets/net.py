"""A net under construction, with the blobs that further layers may read."""

import math
from dataclasses import dataclass
from typing import Any

from .choices import Word, filler, text

SIDE = 12  # of the images in the database "db"
CLASSES = 3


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


class Net:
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
