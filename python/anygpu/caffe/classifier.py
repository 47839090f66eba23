"""A net that classifies images."""

from collections.abc import Iterable, Sequence

import numpy as np

from anygpu.caffe import io
from anygpu.caffe.io import Array
from anygpu.caffe.proto import caffe_pb2
from anygpu.caffe.pycaffe import FileName, Net


class NetForImages(Net):
    """A trained net whose first input takes images, by way of its `transformer`."""

    def __init__(
        self,
        model_file: FileName,
        pretrained_file: FileName,
        mean: Array | None,
        input_scale: float | None,
        raw_scale: float | None,
        channel_swap: Sequence[int] | None,
    ) -> None:
        super().__init__(model_file, caffe_pb2.TEST, weights=pretrained_file)
        if not self.inputs:
            raise ValueError("the net has no Input layer; use the model's deploy file")
        name = self.inputs[0]
        self.transformer = io.Transformer({name: self.blobs[name].shape})
        self.transformer.set_transpose(name, (2, 0, 1))
        if mean is not None:
            self.transformer.set_mean(name, mean)
        if input_scale is not None:
            self.transformer.set_input_scale(name, input_scale)
        if raw_scale is not None:
            self.transformer.set_raw_scale(name, raw_scale)
        if channel_swap is not None:
            self.transformer.set_channel_swap(name, channel_swap)

    def _scores(self, images: Iterable[Array]) -> Array:
        name = self.inputs[0]
        batch = np.array([self.transformer.preprocess(name, image) for image in images])
        return self.forward_all(None, **{name: batch})[self.outputs[0]]


class Classifier(NetForImages):
    """Resizes images to `image_dims`, and crops them to the size of the net's input."""

    def __init__(
        self,
        model_file: FileName,
        pretrained_file: FileName,
        image_dims: Sequence[int] | None = None,
        mean: Array | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
    ) -> None:
        super().__init__(model_file, pretrained_file, mean, input_scale, raw_scale, channel_swap)
        self.crop_dims = np.array(self.blobs[self.inputs[0]].shape[2:])
        self.image_dims = (
            image_dims if image_dims is not None and len(image_dims) else self.crop_dims
        )

    def predict(self, inputs: Iterable[Array], oversample: bool = True) -> Array:
        """Returns each image's scores: the mean over ten crops, or those of the central one."""
        images = np.array([io.resize_image(image, self.image_dims) for image in inputs])
        if not oversample:
            return self._scores(io.central_crop(images, self.crop_dims))
        scores = self._scores(io.oversample(images, self.crop_dims))
        return np.asarray(scores.reshape(len(images), 10, -1).mean(axis=1))
