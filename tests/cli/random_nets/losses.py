"""The layers that end a net."""

from .choices import Word
from .net import CLASSES
from .windows import inner_product


def loss(net, kind, bottoms, **fields):
    weight = net.choose.sometimes(0.3, 2)
    named = weight or not net.choose.chance(4)
    net.add(kind, bottoms, [[]] * bool(named), listed=False, loss_weight=weight, **fields)


def loss_options(net):
    choose = net.choose
    mode = {"normalization": choose.word("FULL", "VALID", "BATCH_SIZE", "NONE")}
    return {
        "ignore_label": choose.sometimes(1),
        **choose.choice([{}, mode, {"normalize": choose.chance(2)}]),
    }


def classification(net, x):
    choose = net.choose
    bottoms = [inner_product(net, x, CLASSES, listed=False), net.label]
    kind = choose.choice(
        ["SoftmaxWithLoss", "HingeLoss", "MultinomialLogisticLoss", "InfogainLoss"]
    )
    options = {"top_k": choose.sometimes(2), "ignore_label": choose.sometimes(0)}
    net.add(
        "Accuracy",
        bottoms,
        [[]] * choose.randint(1, 2),
        listed=False,
        accuracy_param=options,
        include={"phase": Word("TEST")},
    )
    if kind == "HingeLoss":
        loss(net, kind, bottoms, hinge_loss_param={"norm": choose.word("L1", "L2")})
    elif kind == "MultinomialLogisticLoss":
        loss(net, kind, [net.add("Softmax", bottoms[:1], [[]], listed=False), net.label])
    elif kind == "InfogainLoss":
        gains = net.fixed([1, 1, CLASSES, CLASSES], binary=True)
        loss(net, kind, [*bottoms, gains], loss_param={**loss_options(net), "normalize": None})
    else:
        loss(net, kind, bottoms, loss_param=loss_options(net))


def dense_loss(net, x):
    """Scaled down to about the loss of one element."""
    weight = {"loss_weight": 4 / x.size, "listed": False}
    axis, spelled = net.choose.axis(x, 1)
    if x.rank <= 4 and net.choose.chance(3):
        net.add("EuclideanLoss", [x, net.partner(x)], [[]], **weight)
    elif x.shape[axis] > 1 and net.choose.chance(2):
        labels = net.fixed(x.shape[:axis] + x.shape[axis + 1 :], binary=True)
        net.add(
            "SoftmaxWithLoss",
            [x, labels],
            [[]],
            softmax_param={"axis": spelled},
            loss_param=loss_options(net),
            **weight,
        )
    else:
        net.add(
            "SigmoidCrossEntropyLoss",
            [x, net.fixed(x.shape, binary=True)],
            [[]],
            loss_param=loss_options(net),
            **weight,
        )


def contrast(net, x):
    pair = [inner_product(net, x, 2, listed=False) for _ in range(2)]
    options = {"margin": net.choose.sometimes(2), "legacy_version": net.choose.chance(2)}
    loss(
        net,
        "ContrastiveLoss",
        [*pair, net.fixed([net.batch], binary=True)],
        contrastive_loss_param=options,
    )


def reduction(net, x):
    options = {
        "operation": net.choose.word("SUM", "ASUM", "SUMSQ", "MEAN"),
        "axis": net.choose.randint(0, 1),
        "coeff": 1 / x.size,
    }
    net.add(
        "Reduction",
        [x],
        [[]],
        listed=False,
        reduction_param=options,
        loss_weight=net.choose.sometimes(0.5, -0.2),
    )


ENDS = (classification, dense_loss, dense_loss, contrast, reduction)
