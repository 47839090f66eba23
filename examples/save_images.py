"""Saves the first images of a data set as PGM or PPM files, to have something to predict on.

Usage: save_images.py mnist|cifar10 FILE FOLDER
"""

import gzip
import sys
from pathlib import Path

COUNT = 5
IDX_HEADER_BYTES = 16
DIGIT_BYTES = 28 * 28
PLANE_BYTES = 32 * 32


def mnist_image(images: bytes, index: int) -> bytes:
    start = IDX_HEADER_BYTES + index * DIGIT_BYTES
    return b"P5 28 28 255\n" + images[start : start + DIGIT_BYTES]


def cifar10_image(batch: bytes, index: int) -> bytes:
    """A record holds a label and three colour planes, which PPM interleaves."""
    start = index * (1 + 3 * PLANE_BYTES) + 1
    planes = batch[start : start + 3 * PLANE_BYTES]
    return b"P6 32 32 255\n" + b"".join(planes[at::PLANE_BYTES] for at in range(PLANE_BYTES))


FORMATS = {"mnist": (mnist_image, "pgm"), "cifar10": (cifar10_image, "ppm")}


def main(dataset: str, file: Path, folder: Path) -> None:
    image, extension = FORMATS[dataset]
    content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    folder.mkdir(exist_ok=True)
    for index in range(COUNT):
        (folder / f"{index}.{extension}").write_bytes(image(content, index))


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in FORMATS:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
