"""Trains a small net to tell three spirals apart."""

import itertools

import anygpu as ag

Layers = list[tuple[ag.Array, ag.Array]]


def spirals(rng: ag.random.Generator, count: int) -> tuple[ag.Array, ag.Array]:
    labels = rng.integers(3, size=count)
    radius = rng.uniform(0.1, 1, count)
    angle = 4 * radius + labels * (2 * ag.pi / 3) + rng.normal(0, 0.2, count)
    return ag.stack([radius * ag.cos(angle), radius * ag.sin(angle)], axis=1), labels


def scores(layers: Layers, x: ag.Array) -> ag.Array:
    for weights, bias in layers[:-1]:
        x = ag.nn.relu(x @ weights + bias)
    weights, bias = layers[-1]
    return x @ weights + bias


def loss(layers: Layers, points: ag.Array, labels: ag.Array) -> ag.Array:
    return ag.nn.cross_entropy(scores(layers, points), labels).mean()


@ag.jit
def step(layers: Layers, points: ag.Array, labels: ag.Array) -> tuple[Layers, ag.Array]:
    value, gradients = ag.value_and_grad(loss)(layers, points, labels)
    return ag.tree.map(lambda weight, grad: weight - 0.3 * grad, layers, gradients), value


def main() -> None:
    print(f"Using {ag.default_device().name}")
    rng = ag.random.default_rng(0)
    layers = [
        (rng.normal(0, (2 / inputs) ** 0.5, (inputs, outputs)), ag.zeros(outputs))
        for inputs, outputs in itertools.pairwise([2, 64, 64, 3])
    ]
    test_points, test_labels = spirals(rng, 1000)
    for number in range(1, 601):
        layers, value = step(layers, *spirals(rng, 128))
        if number % 200 == 0:
            accuracy = ag.mean(scores(layers, test_points).argmax(1) == test_labels)
            print(f"step {number}: loss {value:.3f}, accuracy {accuracy:.3f}")


if __name__ == "__main__":
    main()
