"""PyTorch's operators, by the engine's. The rarer ones are left to PyTorch's decompositions."""

from anygpu.torch._ops import (  # noqa: F401
    attention,
    convolution,
    creation,
    distances,
    elementwise,
    embeddings,
    indexing,
    linalg,
    losses,
    memory,
    normalization,
    optimizers,
    pooling,
    random,
    recurrent,
    reductions,
    resizing,
    shapes,
    sorting,
    special,
)
