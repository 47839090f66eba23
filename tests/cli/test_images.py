"""Every way of reading an image takes the same formats, and turns a photo as Caffe does."""

import struct
import zlib

from harness import ProgramTest

from arrays import read_npy

ORIENTATION = 274
HALF_TURN = 3
DEPLOY = """
layer { name: "x" type: "Input" top: "x" input_param { shape { dim: [1, 1, 1, 2] } } }
layer { name: "y" type: "Flatten" bottom: "x" top: "y" }
"""


def tiff_tags(tags):
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4)


def png_chunk(name, content):
    checksum = zlib.crc32(name + content)
    return struct.pack(">I", len(content)) + name + content + struct.pack(">I", checksum)


# Each stores the grey pixels 1 and 9, upside down.
TIFF = tiff_tags({256: 2, 257: 1, 258: 8, 262: 1, 273: 98, ORIENTATION: HALF_TURN, 279: 2})
TIFF += bytes([1, 9])
PNG = b"\x89PNG\r\n\x1a\n" + b"".join(
    [
        png_chunk(b"IHDR", struct.pack(">IIB4x", 2, 1, 8)),
        png_chunk(b"eXIf", tiff_tags({ORIENTATION: HALF_TURN})),
        png_chunk(b"IDAT", zlib.compress(bytes([0, 1, 9]))),
        png_chunk(b"IEND", b""),
    ]
)


class Images(ProgramTest):
    def setUp(self):
        super().setUp()
        self.environment["ANYGPU_DEVICE"] = "cpu"
        self.write("a.tif", TIFF)
        self.write("b.png", PNG)
        self.write("list", "a.tif 0\nb.png 1\n")
        self.write("deploy", DEPLOY)

    def pixels(self, *words):
        self.run_program("predict", *words, "--blobs", "x", "--output", "out")
        return read_npy(self.folder / "out/x.npy")[1]

    def pixels_of_layer(self, options):
        self.write("net", f'layer {{ name: "data" top: "x" top: "label" {options} }}')
        return self.pixels("-model", "net")

    def test_files_and_lists(self):
        self.assertEqual(self.pixels("-model", "deploy", "--input", "a.tif", "b.png"), [9, 1, 9, 1])
        layer = (
            'type: "ImageData" image_data_param { source: "list" batch_size: 2 is_color: false }'
        )
        self.assertEqual(self.pixels_of_layer(layer), [9, 1, 9, 1])

    def test_databases(self):
        self.run_program("convert_imageset", "-gray", "./", "list", "raw")
        self.run_program("convert_imageset", "-encoded", "./", "list", "encoded")
        for source, transform, expected in [
            ("raw", "", [9, 1, 9, 1]),
            ("encoded", "force_gray: true", [9, 1, 9, 1]),
            ("encoded", "", [9, 1, 1, 9]),
        ]:
            layer = f'type: "Data" data_param {{ source: "{source}" batch_size: 2 }}'
            pixels = self.pixels_of_layer(f"{layer} transform_param {{ {transform} }}")
            self.assertEqual(pixels, expected)

    def test_caffes_classification_example_takes_a_photo_as_stored(self):
        self.write("black.pgm", b"P5 2 1 255 \0\0")
        self.write("list", "black.pgm 0\n")
        self.run_program("convert_imageset", "-gray", "./", "list", "db")
        self.run_program("compute_image_mean", "db", "mean")
        self.write("labels", "left\nright\n")
        text = self.run_program("classification", "deploy", "", "mean", "labels", "b.png").stdout
        self.assertIn('9.0000 - "right"', text)
