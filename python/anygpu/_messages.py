"""The protobuf messages of src/summary/event.proto and tf1/messages.proto, by their short names.

The build compiles those files to descriptors, which unlike generated code work with any version of
protobuf. They get a pool of their own, so they cannot clash with TensorFlow's or TensorBoard's.
"""

from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, message_factory

_DESCRIPTORS = Path(__file__).with_name("messages.binpb").read_bytes()
_BY_FULL_NAME = message_factory.GetMessages(
    descriptor_pb2.FileDescriptorSet.FromString(_DESCRIPTORS).file
)
_CLASSES = {each.DESCRIPTOR.name: each for each in _BY_FULL_NAME.values()}


def __getattr__(name: str) -> Any:
    if name not in _CLASSES:
        raise AttributeError(name)
    return _CLASSES[name]
