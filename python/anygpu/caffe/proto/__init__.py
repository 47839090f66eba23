"""The protobuf messages of Caffe's files."""

from anygpu.caffe.proto import caffe_pb2 as caffe_pb2
