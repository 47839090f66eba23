"""What tf.contrib.layers has besides tf_slim's layers, and the embedding projector's file."""

from pathlib import Path
from typing import Any

from anygpu.tf1._graph.graph import GraphKeys
from anygpu.tf1._graph_defs import graph_files
from anygpu.tf1._models.scopes import get_variable, variable_scope
from anygpu.tf1._ops import embeddings


def embed_sequence(
    ids: Any,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    unique: bool = False,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> Any:
    """`unique` only saves TensorFlow some work."""
    if not (reuse or (vocab_size and embed_dim)):
        raise ValueError(
            "embed_sequence needs a vocab_size and an embed_dim, unless it reuses a table"
        )
    with variable_scope(scope, "EmbedSequence", [ids], reuse=reuse):
        keys = [GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]
        table = get_variable(
            "embeddings", [vocab_size, embed_dim], None, initializer, regularizer, trainable, keys
        )
        return embeddings.embedding_lookup(table, ids)


def visualize_embeddings(summary_writer: Any, config: Any) -> None:
    graph_files.write(
        config, Path(summary_writer.get_logdir(), "projector_config.pbtxt"), as_text=True
    )
