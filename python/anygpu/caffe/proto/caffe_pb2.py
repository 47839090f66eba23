"""Caffe's messages, made from the engine's own schema, which works with any version of protobuf.

They have a pool of their own, so they cannot clash with a caffe_pb2 that a program brings along.
"""

from typing import TYPE_CHECKING, Any

from anygpu import _pycaffe
from anygpu._front_ends import needing

with needing("caffe"):
    from google.protobuf import descriptor_pb2, descriptor_pool
    from google.protobuf.internal import builder

_ENGINE_PACKAGE = ".anygpu.caffe.proto."


def _caffe_proto() -> Any:
    """Joins the schema's files into one, with Caffe's names."""
    joined = descriptor_pb2.FileDescriptorProto(name="caffe.proto", package="caffe")
    enums = {}
    for file in descriptor_pb2.FileDescriptorSet.FromString(_pycaffe.schema()).file:
        joined.message_type.extend(file.message_type)
        enums.update({each.name: each for each in file.enum_type})
    joined.enum_type.append(enums.pop("Phase"))
    for message in joined.message_type:
        for field in message.field:
            name = field.type_name.removeprefix(_ENGINE_PACKAGE)
            if name in enums:  # Caffe repeats it in each message that uses it
                message.enum_type.append(enums[name])
                name = f"{message.name}.{name}"
            if name:
                field.type_name = f".caffe.{name}"

    # Only programs use this one.
    blobs = joined.message_type.add(name="BlobProtoVector").field.add(name="blobs", number=1)
    blobs.label, blobs.type_name = blobs.LABEL_REPEATED, ".caffe.BlobProto"
    blobs.type = blobs.TYPE_MESSAGE
    return joined


DESCRIPTOR = descriptor_pool.DescriptorPool().AddSerializedFile(_caffe_proto().SerializeToString())
builder.BuildMessageAndEnumDescriptors(DESCRIPTOR, globals())
builder.BuildTopDescriptorsAndMessages(DESCRIPTOR, __name__, globals())

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
