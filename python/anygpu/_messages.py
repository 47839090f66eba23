"""The protobuf messages of src/summary/event.proto and tf1/messages.proto, by their short names.

The build compiles those files to descriptors, which unlike generated code work with any version of
protobuf. They get a pool of their own, so they cannot clash with TensorFlow's or TensorBoard's.
"""

from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, message_factory


def _with_nested_classes(descriptor: Any) -> Any:
    """Old versions of protobuf do not add names such as Summary.Value themselves."""
    kind = message_factory.GetMessageClass(descriptor)
    for nested in descriptor.nested_types:
        setattr(kind, nested.name, _with_nested_classes(nested))
    return kind


_DESCRIPTORS = Path(__file__).with_name("messages.binpb").read_bytes()
_FILES = descriptor_pb2.FileDescriptorSet.FromString(_DESCRIPTORS).file
_MESSAGES = message_factory.GetMessages(_FILES)
# Where two files have one name, such as TensorProto, the later one is the fuller.
_CLASSES = {
    each.name: _with_nested_classes(_MESSAGES[f"{file.package}.{each.name}"].DESCRIPTOR)
    for file in _FILES
    for each in file.message_type
}


def __getattr__(name: str) -> Any:
    if name not in _CLASSES:
        raise AttributeError(name)
    return _CLASSES[name]
