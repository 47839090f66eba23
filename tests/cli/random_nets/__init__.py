"""Makes up nets and solvers that Caffe 1.0 can train, and that draw no random numbers in a step."""

from .choices import Chooser, text
from .losses import ENDS, classification
from .net import CLASSES, SIDE, Net
from .solvers import flags, solver
from .steps import STEPS
from .windows import convolution

__all__ = ["CLASSES", "SIDE", "Chooser", "flags", "make_net", "solver", "text"]


def make_net(choose):
    net = Net(choose)
    images = choose.choice([[1, 12, 12], [3, 6, 8], [4, 6, 6], [2, 9, 8], [6, 24], [2, 3, 4, 6]])
    convolution(net, net.reshaped(net.pixels, [net.batch, *images]), "Convolution")
    wanted = len(net.layers) + choose.randint(3, 14)
    while len(net.layers) < wanted:
        blob = choose.choice(net.blobs[1:]) if choose.chance(4) else net.blobs[-1]
        if blob.rank > 1 and blob.size < 4000:
            choose.choice(STEPS)(net, blob)
    classification(net, net.blobs[-1])
    for blob in [blob for blob in net.blobs if not blob.is_read]:
        choose.choice(ENDS)(net, blob)
    net.add("Silence", [net.label, *(blob for blob in net.blobs if not blob.is_read)], [])
    return net
