"""Solvers, and the flags that go with them."""

from .choices import Word


def solver(choose, net):
    # Caffe's Parameter layer keeps only the gradient of the last batch.
    can_accumulate = all(layer["type"] != "Parameter" for layer in net.layers)
    kind = choose.choice(["SGD", "SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam"])
    tests = choose.randint(0, 3)
    policy = choose.choice(["fixed", "step", "multistep", "exp", "inv", "poly", "sigmoid"])
    return {
        **choose.choice(
            [
                {"net": "net.prototxt"},
                {"net": "net.prototxt", "test_net": ["net.prototxt"] * (tests // 2)},
                {"train_net": "net.prototxt", "test_net": ["net.prototxt"] * tests},
            ]
        ),
        **({"solver_type": Word(kind.upper())} if choose.chance(3) else {"type": kind}),
        "base_lr": 0.02,
        "lr_policy": policy,
        "gamma": 0.7,
        "power": 0.8,
        "stepsize": 2,
        "stepvalue": [1, 3],
        "momentum": None if kind in ("AdaGrad", "RMSProp") else choose.sometimes(0.5, 0.9),
        "momentum2": choose.sometimes(0.9),
        "rms_decay": choose.sometimes(0.9),
        # A small one would blow up the rounding errors of gradients that should be zero.
        "delta": 0.1,
        "weight_decay": choose.sometimes(0.01),
        "regularization_type": choose.sometimes("L1"),
        "clip_gradients": choose.sometimes(0.5, 5),
        "iter_size": choose.sometimes(2) if can_accumulate else None,
        "max_iter": choose.randint(3, 4),
        "display": choose.randint(1, 2),
        "average_loss": choose.sometimes(3),
        "train_state": choose.sometimes(choose.state()),
        "test_iter": [choose.randint(1, 2) for _ in range(tests)],
        "test_interval": 2,
        "test_state": choose.sometimes([choose.state() for _ in range(tests)]),
        "test_initialization": choose.sometimes(False),
        "test_compute_loss": choose.chance(3),
        "solver_mode": Word("CPU"),
        "random_seed": 1,
    }


def flags(choose):
    return choose.choice([[], [], ["-level", "1"], ["-stage", "a,b"]])
