"""The event writer that Keras and TensorFlow 1 share with the command line, read by TensorBoard."""

import io
import os

import numpy as np
import pytest
from anygpu import _events, _images, _messages
from drawing import run_python
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.compat.proto import config_pb2, event_pb2, graph_pb2


def written(folder, fields):
    _events.EventFile(folder).write_summary(_events.summary("x", fields), 7)
    return EventAccumulator(os.fspath(folder)).Reload()


def test_a_histogram_counts_the_finite_values(tmp_path):
    values = np.array([[0, 1, np.nan], [1.5, 4, np.inf]]).T
    (event,) = written(tmp_path, _events.histogram(values, 4)).Histograms("x")
    found = event.histogram_value
    assert (event.step, found.min, found.max, found.num, found.sum) == (7, 0, 4, 4, 6.5)
    assert (found.bucket_limit, found.bucket) == ([1, 2, 3, 4], [1, 2, 0, 1])


@pytest.mark.parametrize("values", [[], [np.nan]])
def test_a_histogram_of_nothing_is_empty(tmp_path, values):
    (event,) = written(tmp_path, _events.histogram(values, 4)).Histograms("x")
    assert (event.histogram_value.num, event.histogram_value.bucket) == (0, [])


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_an_image_keeps_its_pixels(tmp_path, rng, channels):
    pixels = rng.integers(256, size=(2, 3, channels), dtype=np.uint8)[:, ::-1]
    (event,) = written(tmp_path, _events.image(pixels)).Images("x")
    assert (event.height, event.width) == (2, 3)
    assert np.array_equal(np.atleast_3d(Image.open(io.BytesIO(event.encoded_image_string))), pixels)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_png_keeps_16_bits(rng, channels):
    pixels = rng.integers(1 << 16, size=(2, 3, channels), dtype=np.uint16)[:, ::-1]
    data = _images.encode_png(pixels)
    assert np.array_equal(_images.decode_png(data, Image.open(io.BytesIO(data)), 0), pixels)


def test_a_second_file_continues_the_curve(tmp_path):
    file = _events.EventFile(tmp_path)
    for step in range(3):
        file.write_summary(_events.summary("x", _events.scalar(step / 2)), step)
        file.close()
    assert len(list(tmp_path.iterdir())) == 3
    scalars = EventAccumulator(os.fspath(tmp_path)).Reload().Scalars("x")
    assert [(each.step, each.value) for each in scalars] == [(0, 0), (1, 0.5), (2, 1)]


def test_an_event_keeps_its_time_and_the_fields_that_we_do_not_know(tmp_path):
    event = event_pb2.Event(wall_time=5, step=-1, log_message={"message": "hello"})
    _events.EventFile(tmp_path).write(event)
    (path,) = tmp_path.iterdir()
    assert list(LegacyEventFileLoader(os.fspath(path)).Load())[1:] == [event]


def test_a_file_in_place_of_the_folder_is_an_os_error(tmp_path):
    (tmp_path / "logs").touch()
    with pytest.raises(FileExistsError):
        _events.EventFile(tmp_path / "logs")


def assert_same_fields(ours, theirs, outer=()):
    for field in ours.fields:
        other = theirs.fields_by_name[field.name]
        assert (field.number, field.is_repeated) == (other.number, other.is_repeated)
        assert field.type == other.type or (field.type, other.type) == (
            field.TYPE_INT32,
            field.TYPE_ENUM,
        )
        if field.message_type and field.message_type not in outer:
            assert_same_fields(field.message_type, other.message_type, (*outer, ours))


@pytest.mark.parametrize(
    "theirs", [event_pb2.Event, graph_pb2.GraphDef, config_pb2.ConfigProto, config_pb2.RunOptions]
)
def test_the_messages_have_tensorflows_fields(theirs):
    assert_same_fields(getattr(_messages, theirs.__name__).DESCRIPTOR, theirs.DESCRIPTOR)


def test_only_the_callback_needs_protobuf(tmp_path):
    code = (
        "import sys; sys.modules['google.protobuf'] = None\n"
        "import anygpu.keras, keras\n"
        "assert 'anygpu._summary' not in sys.modules\n"
        "keras.callbacks.TensorBoard('logs').set_model(keras.Sequential())"
    )
    assert "pip install 'anygpu[keras]'" in run_python("-c", code, status=1, cwd=tmp_path)
