"""image_dataset_from_directory without TensorFlow. The expected pixels are TensorFlow 2.22's."""

import importlib.util
import os

import keras
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

pytestmark = pytest.mark.skipif(
    bool(importlib.util.find_spec("tensorflow")), reason="Keras then uses TensorFlow"
)


def dataset(folder, **options):
    options = {"image_size": (1, 2), "labels": None, "shuffle": False, "verbose": False} | options
    return keras.utils.image_dataset_from_directory(folder, **options)


def numbered(folder, count, **options):
    for number in range(count):
        Image.new("L", (2, 1), number).save(folder / f"{number:02}.png")
    return dataset(folder, **options)


def numbers_in(batches):
    return [int(image.flat[0]) for images in batches for image in images]


@pytest.mark.parametrize(("mode", "first"), [("grayscale", [100]), ("rgba", [100, 100, 100, 255])])
def test_16_bit_gray_gives_its_high_byte(tmp_path, mode, first):
    Image.fromarray(np.array([[100 * 256 + 255, 200]], "uint16")).save(tmp_path / "a.png")
    (image,) = dataset(tmp_path, color_mode=mode)[0]
    assert (image[0, 0].tolist(), image[0, 1, 0]) == (first, 0)


@pytest.mark.parametrize(
    ("depth", "values", "options", "alpha"),
    [
        (4, [3, 9], {"greyscale": True, "transparent": 3}, [0, 255]),
        (16, [1, 2, 3, 1, 2, 4], {"greyscale": False, "transparent": (1, 2, 3)}, [0, 255]),
        (2, [0, 3], {"greyscale": True}, [3, 3]),
    ],
)
def test_alpha_at_other_depths_than_8_bits(tmp_path, depth, values, options, alpha):
    import png

    with (tmp_path / "a.png").open("wb") as file:
        png.Writer(2, 1, bitdepth=depth, **options).write(file, [values])
    assert dataset(tmp_path, color_mode="rgba")[0][0, 0, :, 3].tolist() == alpha


def test_exif_rotation_is_left_alone(tmp_path):
    exif = Image.Exif()
    exif[0x112] = 3
    Image.fromarray(np.array([[10, 20]], "uint8")).save(tmp_path / "a.png", exif=exif)
    assert dataset(tmp_path)[0][0, 0, :, 0].tolist() == [10, 20]


def test_gray_follows_the_files_gamma(tmp_path):
    image, srgb = (
        Image.fromarray(np.array([[[0, 0, 255], [9, 9, 9]]], "uint8")),
        PngImagePlugin.PngInfo(),
    )
    srgb.add(b"sRGB", b"\0")
    image.save(tmp_path / "a.png")
    image.save(tmp_path / "b.png", pnginfo=srgb)
    assert dataset(tmp_path, color_mode="grayscale")[0].ravel().tolist() == [29, 9, 95, 9]


def test_a_damaged_file_is_named_without_control_characters(tmp_path):
    (tmp_path / os.fsdecode(b"caf\xe9\x1b[2J.png")).write_text("no image")
    with pytest.raises(ValueError, match="caf") as error:
        dataset(tmp_path)[0]
    assert str(error.value).isprintable()


def test_labels_keep_their_fractions(tmp_path):
    assert numbered(tmp_path, 2, labels=[2.75, 1])[0][1].tolist() == [2.75, 1]
    with pytest.raises(IndexError, match="label -1 is out of range for 2 classes"):
        dataset(tmp_path, labels=[-1, 1], label_mode="categorical")


def test_cropping_and_padding_exclude_each_other(tmp_path):
    with pytest.raises(ValueError, match="only one of"):
        numbered(tmp_path, 1, crop_to_aspect_ratio=True, pad_to_aspect_ratio=True)


def test_a_cache_repeats_its_first_pass(tmp_path, rng):
    shuffled = numbered(tmp_path, 12, shuffle=True, batch_size=5)
    cached = shuffled.map(lambda x: x + 100 * rng.integers(99)).cache()
    first = numbers_in(cached)
    assert numbers_in(cached) == first
    assert sorted(numbers_in(cached.shuffle(9))) == sorted(first)


def test_the_arguments_of_its_methods(tmp_path):
    single = numbered(tmp_path, 12, batch_size=None)
    assert [len(each) for each in single.batch(5, drop_remainder=True)] == [5, 5]
    once = single.shuffle(12, 1, reshuffle_each_iteration=False).batch(5)
    assert numbers_in(once) == numbers_in(once) != list(range(12))
    assert (len(single.skip(-1)), len(single.take(-1))) == (0, 12)


def test_fit_keeps_the_order_of_the_batches(tmp_path):
    seen = []

    def noted(x):
        seen.extend(numbers_in([x]))
        return x, x

    model = keras.Sequential([keras.layers.Dense(3)])
    model.compile("sgd", "mae")
    model.fit(numbered(tmp_path, 8, batch_size=1).map(noted), verbose=0)
    assert seen[-8:] == list(range(8))
