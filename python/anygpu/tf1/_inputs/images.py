"""Image files. Pillow reads the pixels, and the conversions are TensorFlow's."""

import contextlib
import io
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image, ImageSequence, UnidentifiedImageError

from anygpu import _events
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import Function, Name, convert_to_tensor, on_the_host
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops.image import convert_image_dtype

_GREY_WEIGHTS = np.array([9797, 19234, 3737])  # libpng's for red, green and blue, out of 2^15
_SRGB_GAMMA = 0.45455
# By PNG's colour type.
_PNG_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}
_PALETTE = 3


@contextlib.contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise errors.InvalidArgumentError(
            message="cannot decode an image: it is damaged, or not JPEG, PNG or GIF"
        ) from None
    except (OSError, ValueError, SyntaxError, struct.error) as error:
        raise errors.InvalidArgumentError(message=f"cannot decode an image: {error}") from None


def _png_stream(data: bytes) -> bytes:
    parts, start = [], 8
    while start + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, start)
        if kind == b"IDAT":
            parts.append(data[start + 8 : start + 8 + size])
        start += size + 12
    return b"".join(parts)


def _wide_samples(data: bytes, image: Any, channels: int) -> Any:
    """Of a 16-bit PNG with several channels, of which Pillow itself keeps only the high bytes."""

    def unpacked(mode: str, layout: str) -> Any:
        settings = layout, image.info.get("interlace", 0)
        return np.asarray(Image.frombytes(mode, image.size, _png_stream(data), "zip", settings))

    if channels == 2:
        return unpacked("RGBA", "RGBA").view(">u2").astype(np.uint16)
    mode = "RGBA"[:channels]
    return unpacked(mode, f"{mode};16B").astype(np.uint16) << 8 | unpacked(mode, f"{mode};16L")


def _grey(colours: Any, gamma: float) -> Any:
    """libpng truncates 8-bit values, unless it mixes them in linear light for a file's gamma."""
    top = np.iinfo(colours.dtype).max
    if abs(gamma - 1) <= 0.05:
        return (colours @ _GREY_WEIGHTS + (top > 255) * (1 << 14)) >> 15
    light = np.rint(top * (colours / top) ** (1 / gamma)) @ _GREY_WEIGHTS / (1 << 15)
    mixed = np.rint(top * (np.floor(light + 0.5) / top) ** gamma)
    return np.where((colours == colours[..., :1]).all(-1), colours[..., 0], mixed)


def _png(data: bytes, image: Any, channels: int) -> Any:
    """As uint16 if the file has 16 bits."""
    depth, kind, key = data[24], data[25], image.info.get("transparency")
    if kind == _PALETTE:
        pixels = np.asarray(image.convert("RGB" if key is None else "RGBA"))
    elif depth == 16 and kind != 0:
        pixels = _wide_samples(data, image, _PNG_CHANNELS[kind])
    else:
        plain = image.convert("L") if depth == 1 else image
        pixels = np.atleast_3d(np.asarray(plain, np.uint16 if depth == 16 else np.uint8))
    count = pixels.shape[2]
    if channels in (0, count):
        return pixels
    colours = pixels[..., : 3 if count > 2 else 1]
    if channels == 1:
        gamma = _SRGB_GAMMA if "srgb" in image.info else image.info.get("gamma") or 1
        return _grey(colours, gamma)[..., None].astype(pixels.dtype) if count > 2 else colours
    colours = np.repeat(colours, 3 // colours.shape[2], 2)
    if channels == 3:
        return colours
    if count == 2:
        alpha = pixels[..., 1]
    elif key is None:
        alpha = np.full(pixels.shape[:2], (1 << depth) - 1)
    else:  # one colour is transparent; Pillow has scaled the pixels of 2 and 4 bits, but not that
        is_opaque = (colours != np.multiply(key, {2: 85, 4: 17}.get(depth, 1))).any(-1)
        alpha = is_opaque * np.iinfo(pixels.dtype).max
    return np.dstack([colours, alpha.astype(pixels.dtype)])


def _jpeg(data: bytes, image: Any, channels: int, ratio: int, is_smooth: bool) -> Any:
    is_cmyk = image.mode == "CMYK"
    if channels == 4 or (channels == 1 and is_cmyk):
        raise ValueError(f"a JPEG in {image.mode} cannot have channels={channels}")
    mode = "L" if channels == 1 else image.mode
    size = -(-image.width // ratio), -(-image.height // ratio)
    settings = mode, "", ratio, not is_smooth
    pixels = np.atleast_3d(np.asarray(Image.frombytes(mode, size, data, "jpeg", settings)))
    if is_cmyk:  # Adobe's files hold the light that each ink leaves
        light = (pixels if "adobe" in image.info else ~pixels).astype(np.uint16)
        return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)
    return np.repeat(pixels, 3, 2) if channels == 3 and mode == "L" else pixels


def _gif(image: Any, channels: int) -> Any:
    if channels not in (0, 3):
        raise ValueError(f"a GIF has 3 channels, not {channels}")
    return np.stack([np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(image)])


def _bmp(data: bytes, channels: int) -> Any:
    """TensorFlow reads the rows as they are stored, and looks at no palette."""
    signature, start, width, height, bits, packing = struct.unpack_from("<2s8xI4xii2xHI", data)
    count = bits // 8
    if signature != b"BM" or bits not in (8, 24, 32) or packing not in (0, 3) or width < 0:
        raise ValueError("it is no plain BMP of 8, 24 or 32 bits")
    if channels not in (0, count):
        raise ValueError(f"the BMP has {count} channels, not {channels}")
    stride = (width * count + 3) // 4 * 4
    rows = np.frombuffer(data, np.uint8, stride * abs(height), start).reshape(-1, stride)
    pixels = rows[:: -1 if height > 0 else 1, : width * count].reshape(-1, width, count)
    return pixels[..., [2, 1, 0, 3][:count] if count > 1 else [0]]


def _pixels(data: bytes, channels: int, ratio: int = 1, is_smooth: bool = True) -> Any:
    """Those of a GIF have a first axis of frames."""
    image = Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "GIF"])
    if image.format == "PNG":
        return _png(data, image, channels)
    if image.format == "GIF":
        return _gif(image, channels)
    return _jpeg(data, image, channels, ratio, is_smooth)


def _still(pixels: Any) -> Any:
    if pixels.ndim == 4 and len(pixels) > 1:
        raise ValueError(f"it is a GIF of {len(pixels)} frames; use tf.image.decode_image")
    return pixels[0] if pixels.ndim == 4 else pixels


def _decoder(
    kind: str,
    decode: Function,
    contents: Any,
    channels: int | None,
    dtype: dtypes.DType,
    name: Name,
    has_rank_3: bool = True,
    widening: int = 257,
) -> Tensor:
    """`decode` takes a file's bytes and the channels. `widening` takes 8 bits to 16."""

    def decoded(data: Any) -> list[Any]:
        with _decoding():
            pixels = decode(data.item(), channels or 0)
        if pixels.dtype == dtype.host:
            return [pixels]
        if dtype is dtypes.uint8:
            return [(pixels >> 8).astype(np.uint8)]
        return [pixels.astype(np.uint16) * (257 if data.item()[1:4] == b"PNG" else widening)]

    if channels not in (None, 0, 1, 3, 4):
        raise ValueError(f"{kind}: channels is 0, 1, 3 or 4, not {channels}")
    data = convert_to_tensor(contents, dtypes.string)
    data.shape.assert_has_rank(0)
    shape = [None, None, channels or None] if has_rank_3 else None
    return on_the_host(kind, decoded, [data], [(dtype, shape)], name).outputs[0]


def decode_png(
    contents: Any, channels: int | None = 0, dtype: Any = dtypes.uint8, name: Name = None
) -> Tensor:
    if (own := dtypes.as_dtype(dtype)) not in (dtypes.uint8, dtypes.uint16):
        raise TypeError(f"decode_png gives uint8 or uint16, not {own.name}")
    return _decoder("DecodePng", lambda *x: _still(_pixels(*x)), contents, channels, own, name)


def decode_jpeg(
    contents: Any,
    channels: int | None = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: Name = None,
) -> Tensor:
    """A file that is cut off is always an error. The DCT methods differ only in rounding."""

    def decode(data: bytes, count: int) -> Any:
        return _still(_pixels(data, count, ratio, fancy_upscaling))

    if ratio not in (1, 2, 4, 8):
        raise ValueError(f"decode_jpeg: ratio is 1, 2, 4 or 8, not {ratio}")
    if dct_method not in ("", "INTEGER_FAST", "INTEGER_ACCURATE"):
        raise ValueError(f"decode_jpeg has no dct_method {dct_method!r}")
    return _decoder("DecodeJpeg", decode, contents, channels, dtypes.uint8, name)


def decode_bmp(contents: Any, channels: int | None = 0, name: Name = None) -> Tensor:
    return _decoder("DecodeBmp", _bmp, contents, channels, dtypes.uint8, name)


def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = dtypes.uint8,
    name: Name = None,
    expand_animations: bool = True,
) -> Tensor:
    def decode(data: bytes, count: int) -> Any:
        if data.startswith(b"BM"):
            return _bmp(data, 1 if count == 1 else 0)
        pixels = _pixels(data, count)
        return pixels[0] if pixels.ndim == 4 and not expand_animations else pixels

    own = dtypes.as_dtype(dtype)
    stored = dtypes.uint8 if own is dtypes.uint8 else dtypes.uint16
    # So convert_image_dtype gives from 16 bits what it would give from 8.
    widening = 257 if own.is_floating else 256
    pixels = _decoder(
        "DecodeImage", decode, contents, channels, stored, name, not expand_animations, widening
    )
    return pixels if own is stored else convert_image_dtype(pixels, own)


def encode_png(image: Any, compression: int = -1, name: Name = None) -> Tensor:
    def encoded(pixels: Any) -> list[Any]:
        return [np.array(_events.png(pixels, compression), object)]

    x = convert_to_tensor(image, None if isinstance(image, Tensor) else dtypes.uint8)
    if x.dtype not in (dtypes.uint8, dtypes.uint16):
        raise TypeError(f"encode_png takes uint8 or uint16, not {x}; use convert_image_dtype")
    x.shape.assert_has_rank(3)
    return on_the_host("EncodePng", encoded, [x], [(dtypes.string, ())], name).outputs[0]
