"""pycaffe, Caffe's Python interface. `anygpu run` makes it the module `caffe`."""

from anygpu.caffe import _caffe as _caffe
from anygpu.caffe import io as io
from anygpu.caffe import proto as proto
from anygpu.caffe._caffe import *
from anygpu.caffe._caffe import __version__ as __version__
from anygpu.caffe.classifier import Classifier as Classifier
from anygpu.caffe.detector import Detector as Detector
from anygpu.caffe.net_spec import NetSpec as NetSpec
from anygpu.caffe.net_spec import layers as layers
from anygpu.caffe.net_spec import params as params
from anygpu.caffe.net_spec import to_proto as to_proto
from anygpu.caffe.proto import caffe_pb2 as _messages

TRAIN: int = _messages.TRAIN
TEST: int = _messages.TEST
