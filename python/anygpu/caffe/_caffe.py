"""The names of pycaffe's extension module, from which some programs import them."""

from anygpu.caffe._blobs import Blob as Blob
from anygpu.caffe._blobs import BlobVec as BlobVec
from anygpu.caffe._layers import Layer as Layer
from anygpu.caffe._layers import layer_type_list as layer_type_list
from anygpu.caffe._log import init_log as init_log
from anygpu.caffe._log import log as log
from anygpu.caffe._settings import Timer as Timer
from anygpu.caffe._settings import set_device as set_device
from anygpu.caffe._settings import set_mode_cpu as set_mode_cpu
from anygpu.caffe._settings import set_mode_gpu as set_mode_gpu
from anygpu.caffe._settings import set_random_seed as set_random_seed
from anygpu.caffe._solvers import *
from anygpu.caffe.pycaffe import Net as Net

__version__ = "1.0.0"
