"""Operations that decode and encode image files, with TensorFlow's conversions between formats."""

import contextlib
import functools
import io
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image, ImageSequence, UnidentifiedImageError

from anygpu import _images
from anygpu.tf1._graph import dtypes, errors
from anygpu.tf1._graph.building import Function, Name, apply_on_host, convert_to_tensor
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._ops.image import convert_image_dtype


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


def _jpeg(data: bytes, image: Any, channels: int, ratio: int, fancy_upscaling: bool) -> Any:
    is_cmyk = image.mode == "CMYK"
    if channels == 4 or (channels == 1 and is_cmyk):
        raise ValueError(f"a JPEG in {image.mode} cannot have channels={channels}")
    mode = "L" if channels == 1 else image.mode
    size = -(-image.width // ratio), -(-image.height // ratio)
    settings = mode, "", ratio, not fancy_upscaling
    pixels = np.atleast_3d(np.asarray(Image.frombytes(mode, size, data, "jpeg", settings)))
    if is_cmyk:  # Adobe's files store the inks inverted
        light = (pixels if "adobe" in image.info else ~pixels).astype(np.uint16)
        return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)
    return np.repeat(pixels, 3, 2) if channels == 3 and mode == "L" else pixels


def _gif(image: Any, channels: int) -> Any:
    if channels not in (0, 3):
        raise ValueError(f"a GIF has 3 channels, not {channels}")
    return np.stack([np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(image)])


def _bmp(data: bytes, channels: int) -> Any:
    """TensorFlow reads the rows as they are stored, and ignores the palette."""
    signature, start, width, height, bits, packing = struct.unpack_from("<2s8xI4xii2xHI", data)
    count = bits // 8
    if signature != b"BM" or bits not in (8, 24, 32) or packing not in (0, 3) or width < 0:
        raise ValueError("it is not an uncompressed BMP of 8, 24 or 32 bits")
    if channels not in (0, count):
        raise ValueError(f"the BMP has {count} channels, not {channels}")
    stride = (width * count + 3) // 4 * 4
    rows = np.frombuffer(data, np.uint8, stride * abs(height), start).reshape(-1, stride)
    pixels = rows[:: -1 if height > 0 else 1, : width * count].reshape(-1, width, count)
    return pixels[..., [2, 1, 0, 3][:count] if count > 1 else [0]]


def _pixels(data: bytes, channels: int, ratio: int = 1, fancy_upscaling: bool = True) -> Any:
    """For a GIF, the result has a leading axis of frames."""
    image = Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "GIF"])
    if image.format == "PNG":
        return _images.decode_png(data, image, channels)
    if image.format == "GIF":
        return _gif(image, channels)
    return _jpeg(data, image, channels, ratio, fancy_upscaling)


def _single_frame(pixels: Any) -> Any:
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
    scale_to_16: int = 257,
) -> Tensor:
    """`decode` takes a file's bytes and the number of channels."""

    def decoded(data: Any) -> Any:
        with _decoding():
            pixels = decode(data.item(), channels or 0)
        if pixels.dtype == dtype.host:
            return pixels
        if dtype is dtypes.uint8:
            return pixels >> 8
        return pixels.astype(np.uint16) * (257 if data.item()[1:4] == b"PNG" else scale_to_16)

    if channels not in (None, 0, 1, 3, 4):
        raise ValueError(f"{kind}: channels is 0, 1, 3 or 4, not {channels}")
    data = convert_to_tensor(contents, dtypes.string)
    data.shape.assert_has_rank(0)
    shape = [None, None, channels or None] if has_rank_3 else None
    return apply_on_host(
        kind, decoded, [data], dtype, shape, name, attributes={"channels": channels or 0}
    )


def decode_png(
    contents: Any, channels: int | None = 0, dtype: Any = dtypes.uint8, name: Name = None
) -> Tensor:
    if (wanted := dtypes.as_dtype(dtype)) not in (dtypes.uint8, dtypes.uint16):
        raise TypeError(f"decode_png gives uint8 or uint16, not {wanted.name}")
    return _decoder(
        "DecodePng", lambda *x: _single_frame(_pixels(*x)), contents, channels, wanted, name
    )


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
    """A truncated file is always an error. The DCT methods differ only in rounding."""

    def decode(data: bytes, count: int) -> Any:
        return _single_frame(_pixels(data, count, ratio, fancy_upscaling))

    if ratio not in (1, 2, 4, 8):
        raise ValueError(f"decode_jpeg: ratio is 1, 2, 4 or 8, not {ratio}")
    if dct_method not in ("", "INTEGER_FAST", "INTEGER_ACCURATE"):
        raise ValueError(f"decode_jpeg has no dct_method {dct_method!r}")
    pixels = _decoder("DecodeJpeg", decode, contents, channels, dtypes.uint8, name)
    pixels.op.attributes.update(ratio=ratio, fancy_upscaling=fancy_upscaling)
    return pixels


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

    wanted = dtypes.as_dtype(dtype)
    stored = dtypes.uint8 if wanted is dtypes.uint8 else dtypes.uint16
    # With this factor, convert_image_dtype gives the same result as it would from 8 bits.
    scale_to_16 = 257 if wanted.is_floating else 256
    pixels = _decoder(
        "DecodeImage", decode, contents, channels, stored, name, not expand_animations, scale_to_16
    )
    return pixels if wanted is stored else convert_image_dtype(pixels, wanted)


def encode_png(image: Any, compression: int = -1, name: Name = None) -> Tensor:
    encode = functools.partial(_images.encode_png, compression=compression)

    x = convert_to_tensor(image, None if isinstance(image, Tensor) else dtypes.uint8)
    if x.dtype not in (dtypes.uint8, dtypes.uint16):
        raise TypeError(f"encode_png takes uint8 or uint16, not {x}; use convert_image_dtype")
    x.shape.assert_has_rank(3)
    return apply_on_host("EncodePng", encode, [x], dtypes.string, (), name)


def encode_jpeg(
    image: Any,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    *,
    name: Name = None,
) -> Tensor:
    def encode(pixels: Any) -> bytes:
        if pixels.shape[2] not in counts:
            raise ValueError(
                f"encode_jpeg: the image must have {counts} channels, not {pixels.shape[2]}"
            )
        options = {"quality": quality, "progressive": progressive, "optimize": optimize_size}
        with io.BytesIO() as file:
            picture = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
            picture.save(
                file, "JPEG", subsampling="4:2:0" if chroma_downsampling else "4:4:4", **options
            )
            return file.getvalue()

    counts, x = (
        {"": (1, 3), "grayscale": (1,), "rgb": (3,)}[format],
        convert_to_tensor(image, dtypes.uint8),
    )
    x.shape.assert_has_rank(3)
    return apply_on_host("EncodeJpeg", encode, [x], dtypes.string, (), name)


def is_jpeg(contents: Any, name: Name = None) -> Tensor:
    def starts_so(data: Any) -> bool:
        return bool(data.item().startswith(b"\xff\xd8\xff"))

    return apply_on_host("IsJpeg", starts_so, [contents], dtypes.bool, (), name)
