"""A net that scores windows of images, as R-CNN does."""

import importlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from anygpu.caffe import io
from anygpu.caffe.classifier import NetForImages
from anygpu.caffe.io import Array
from anygpu.caffe.pycaffe import FileName


class Detector(NetForImages):
    """A window is (top, left, bottom, right). Its crop has `context_pad` pixels of surroundings."""

    def __init__(
        self,
        model_file: FileName,
        pretrained_file: FileName,
        mean: Array | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
        context_pad: int | None = None,
    ) -> None:
        super().__init__(model_file, pretrained_file, mean, input_scale, raw_scale, channel_swap)
        self.configure_crop(context_pad)

    def configure_crop(self, context_pad: int | None) -> None:
        name = self.inputs[0]
        channels, height, width = self.blobs[name].shape[1:]
        self.context_pad = context_pad
        self.crop_dims = np.array([height, width, channels])
        # The image that the net sees as zeros.
        zeros = np.zeros((channels, height, width), np.float32)
        self.crop_mean = self.transformer.deprocess(name, zeros)

    def detect_windows(
        self, images_windows: Iterable[tuple[str, Iterable[Array]]]
    ) -> list[dict[str, Any]]:
        """Returns the filename, window and prediction for each window of each image's file."""
        detections: list[dict[str, Any]] = []
        crops = []
        for filename, windows in images_windows:
            image = io.load_image(filename)
            for window in windows:
                detections.append({"window": window, "filename": filename})
                crops.append(self.crop(image, window))
        for detection, prediction in zip(detections, self._scores(crops), strict=True):
            detection["prediction"] = prediction
        return detections

    def detect_selective_search(self, image_fnames: Iterable[str]) -> list[dict[str, Any]]:
        """Takes the windows from the package selective_search_ijcv_with_python."""
        search = importlib.import_module("selective_search_ijcv_with_python")
        files = [str(Path(name).absolute()) for name in image_fnames]
        windows = search.get_windows(files, cmd="selective_search_rcnn")
        return self.detect_windows(zip(files, windows, strict=True))

    def crop(self, im: Array, window: Array) -> Array:
        """Cuts out a window. With context it is warped too, and the mean fills what is missing."""
        first, last = np.reshape(window, (2, 2))
        if not self.context_pad:
            return im[int(first[0]) : int(last[0]), int(first[1]) : int(last[1])]
        side = self.crop_dims[1]
        half = (last - first + 1) / 2
        reach = half * side / (side - 2 * self.context_pad)
        first, last = np.round(first + half - reach), np.round(first + half + reach)
        zoom = side / (last - first + 1)
        top, left = margin = np.round(np.maximum(-first, 0) * zoom).astype(int)
        first, last = np.clip([first, last], 0, im.shape[:2]).astype(int)
        size = np.minimum(np.round((last - first + 1) * zoom).astype(int), side - margin)
        crop = self.crop_mean.copy()
        visible = im[first[0] : last[0], first[1] : last[1]]
        crop[top : top + size[0], left : left + size[1]] = io.resize_image(visible, size)
        return crop
