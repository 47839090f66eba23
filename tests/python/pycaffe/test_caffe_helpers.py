"""NetSpec, the messages, caffe.io, Classifier, Detector, coord_map and draw."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from anygpu import caffe
from anygpu.caffe import coord_map, draw, layers, params
from anygpu.caffe.proto import caffe_pb2
from google.protobuf import text_format
from PIL import Image
from small_nets import assert_close, dense, inputs


def test_net_spec_names_tops_and_places_fields():
    spec = caffe.NetSpec()
    spec.x, spec.label = layers.Input(shape=[{"dim": [2, 1, 4, 4]}, {"dim": 2}], ntop=2)
    pooled = layers.Pooling(spec.x, pool=params.Pooling.AVE, kernel_size=4 / 2, stride=np.int64(2))
    spec["relu"] = layers.ReLU(pooled, in_place=True, include={"phase": caffe.TEST})
    spec.quiet = layers.Silence(spec.label, ntop=0, name="silence")
    expected = """
    layer { name: "x" type: "Input" top: "x" top: "label"
            input_param { shape { dim: [2, 1, 4, 4] } shape { dim: 2 } } }
    layer { name: "Pooling1" type: "Pooling" bottom: "x" top: "Pooling1"
            pooling_param { pool: AVE kernel_size: 2 stride: 2 } }
    layer { name: "relu" type: "ReLU" bottom: "Pooling1" top: "Pooling1" include { phase: TEST } }
    layer { name: "silence" type: "Silence" bottom: "label" }"""
    assert spec.to_proto() == text_format.Parse(expected, caffe_pb2.NetParameter())


def test_net_spec_takes_deep_nets_and_refuses_unknown_fields():
    top = layers.Input()
    for _ in range(2000):
        top = layers.ReLU(top)
    assert top.to_proto().layer[-1].name == "ReLU2000"
    with pytest.raises(AttributeError, match="no field 'kernal_size'"):
        layers.Convolution(layers.Input(), kernal_size=3).to_proto()


def test_messages_have_caffes_names_and_read_saved_weights(make_net):
    assert caffe_pb2.ConvolutionParameter.CUDNN == 2
    assert caffe_pb2.PoolingParameter.PoolMethod.Name(1) == "AVE"
    assert caffe_pb2.NetParameter.DESCRIPTOR.full_name == "caffe.NetParameter"
    net = make_net(inputs(x=(1, 2, 2, 2)) + dense("out", "x", 3))
    net.save("weights")
    message = caffe_pb2.NetParameter.FromString(Path("weights").read_bytes())
    assert pickle.loads(pickle.dumps(message)) == message
    assert_close(caffe.io.blobproto_to_array(message.layer[1].blobs[0]), net.params["out"][0].data)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_arrays_survive_their_messages(dtype):
    array = np.arange(24, dtype=dtype).reshape(2, 3, 4)
    datum = caffe.io.array_to_datum(array, np.float32(7))
    assert (datum.label, bool(datum.data)) == (7, dtype == np.uint8)
    assert_close(caffe.io.datum_to_array(datum), array)
    serialized = caffe.io.arraylist_to_blobprotovector_str([array, array[0]])
    assert_close(caffe.io.blobprotovector_str_to_arraylist(serialized), [array, array[0]])


def test_loading_images(rng):
    pixels = rng.integers(256, size=(5, 6, 4), dtype=np.uint8)
    Image.fromarray(pixels).save("rgba.png")
    Image.fromarray(pixels[..., 0]).save("grey.png")
    assert_close(caffe.io.load_image("rgba.png"), pixels[..., :3] / 255)
    assert_close(caffe.io.load_image("grey.png"), pixels[..., [0, 0, 0]] / 255)
    assert_close(caffe.io.load_image("grey.png", color=False), pixels[..., :1] / 255)


@pytest.mark.parametrize("channels", [3, 4])
def test_resizing_keeps_a_ramp(channels):
    ramp = np.broadcast_to(np.linspace(-50, 50, 20)[None, :, None], (20, 20, channels))
    resized = caffe.io.resize_image(ramp, (30, 41))
    assert (resized.shape, resized.dtype) == ((30, 41, channels), np.float32)
    assert np.allclose(resized[15, [10, 20, 30], 0], [-25, 0, 25], atol=1)


def test_the_transformer_and_its_inverse(rng):
    transformer = caffe.io.Transformer({"x": (1, 3, 4, 5)})
    transformer.set_transpose("x", (2, 0, 1))
    transformer.set_channel_swap("x", (1, 2, 0))
    transformer.set_raw_scale("x", 10)
    transformer.set_mean("x", np.array([1, 2, 3]))
    transformer.set_input_scale("x", 0.5)
    image = rng.random((4, 5, 3), np.float32)
    blob = transformer.preprocess("x", image)
    assert_close(blob[1], (image[..., 2] * 10 - 2) * 0.5)
    assert_close(transformer.deprocess("x", blob), image)
    with pytest.raises(ValueError, match="does not fit"):
        transformer.set_mean("x", np.zeros(4))


@pytest.fixture
def score(make_net):
    """Saves a model for 4x4 images, and scores one."""
    net = make_net(inputs(x=(3, 3, 4, 4)) + dense("out", "x", 2))
    net.save("weights")
    w, b = (blob.data for blob in net.params["out"])
    return lambda image: w @ image.transpose(2, 0, 1).ravel() + b


def test_the_classifier_averages_ten_crops(score, rng):
    classifier = caffe.Classifier("net.prototxt", "weights", image_dims=(6, 6), raw_scale=2)
    image = rng.random((6, 6, 3), np.float32)
    crops = [2 * image[y : y + 4, x : x + 4] for y, x in [(0, 0), (0, 2), (2, 0), (2, 2), (1, 1)]]
    assert_close(classifier.predict([image], oversample=False)[0], score(crops[4]))
    mean = np.mean([score(each) + score(each[:, ::-1]) for each in crops], 0) / 2
    assert_close(classifier.predict([image, image])[1], mean)


def test_the_detector_scores_windows_and_pads_with_the_mean(score, rng):
    pixels = rng.integers(256, size=(8, 8, 3), dtype=np.uint8)
    Image.fromarray(pixels).save("image.png")
    detector = caffe.Detector("net.prototxt", "weights", mean=np.full(3, 0.25))
    (found,) = detector.detect_windows([("image.png", [np.array([1, 2, 5, 6])])])
    assert_close(found["prediction"], score(pixels[1:5, 2:6] / 255 - 0.25))
    detector.configure_crop(1)
    crop = detector.crop(np.ones((8, 8, 3)), np.array([0, 0, 3, 3]))
    assert crop[..., 0].tolist() == [[0.25] * 4] + [[0.25, 1, 1, 1]] * 3


def test_coord_map_finds_the_offset_of_a_crop():
    image = layers.Input()
    coarse = layers.Convolution(image, kernel_size=3, stride=2, pad=5)
    fine = layers.Deconvolution(
        layers.ReLU(coarse), convolution_param={"kernel_size": 5, "stride": 2}
    )
    assert coord_map.crop(fine, image).fn.params["crop_param"] == {"axis": 2, "offset": [6]}
    with pytest.raises(AssertionError, match="scales"):
        coord_map.crop(coarse, image)


def test_drawing_has_the_layers_of_a_phase():
    spec = caffe.NetSpec()
    spec.x = layers.Input()
    spec.pool = layers.Pooling(spec.x, kernel_size=3)
    spec.drop = layers.Dropout(spec.pool, include={"phase": caffe.TRAIN})
    graph = draw.get_pydot_graph(spec.to_proto(), "TB", phase=caffe.TEST)
    assert len(graph.get_edges()) == 3
    assert "pool (Pooling MAX) kernel size: 3" in graph.to_string()
