"""The modules of tf.contrib. A name that is not here may come from tf_slim."""

from anygpu import _messages
from anygpu._front_ends import Names, chosen_from, defined_in
from anygpu.tf1._contrib import (
    attention,
    beam_search,
    cells,
    crf,
    decoders,
    hparams,
    layers,
    legacy_seq2seq,
    optimizers,
    slim,
    vocabularies,
)
from anygpu.tf1._control import control_flow
from anygpu.tf1._estimator import settings
from anygpu.tf1._graph import building, nest
from anygpu.tf1._graph_defs import saved_models
from anygpu.tf1._inputs import datasets, file_datasets, mnist
from anygpu.tf1._models import distributions, losses, recurrent
from anygpu.tf1._names.public import CELLS, TPU, TRANSFORMATIONS
from anygpu.tf1._ops import creation, lookup, reductions
from anygpu.tf1._training import checkpoints, warm_start

_RNN = (
    CELLS
    | defined_in(cells, but="CudnnLSTM CudnnGRU")
    | chosen_from(recurrent, "static_rnn static_bidirectional_rnn")
)
_RNN |= {"_linear": cells._linear}
_SEQ2SEQ = defined_in(decoders, attention, beam_search) | chosen_from(losses, "sequence_loss")
_SEQ2SEQ |= chosen_from(attention, "_BaseAttentionMechanism")
_LEGACY = defined_in(legacy_seq2seq) | chosen_from(legacy_seq2seq, "_extract_argmax_and_embed")
_TEXT = chosen_from(vocabularies, "tokenizer CategoricalVocabulary VocabularyProcessor")
_CHECKPOINTS = chosen_from(
    checkpoints, "list_variables load_variable load_checkpoint"
) | chosen_from(warm_start, "init_from_checkpoint")

_MODULES: dict[str, Names] = {
    **{path: {} for path in slim.MODULES},
    "crf": defined_in(crf),
    "cudnn_rnn.python.ops.cudnn_rnn_ops": chosen_from(cells, "CudnnLSTM CudnnGRU"),
    "data": TRANSFORMATIONS | defined_in(datasets, file_datasets),
    "distributions": defined_in(distributions),
    "estimator": chosen_from(optimizers, "clip_gradients_by_norm"),
    "framework": _CHECKPOINTS
    | chosen_from(reductions, "sort argsort")
    | chosen_from(creation, "is_tensor")
    | chosen_from(control_flow, "smart_cond"),
    "framework.nest": defined_in(nest),
    "framework.python.framework.checkpoint_utils": _CHECKPOINTS,
    "layers": chosen_from(layers, "embed_sequence"),
    "learn": chosen_from(settings, "ModeKeys"),
    "learn.preprocessing": _TEXT,
    "learn.python.learn.datasets.mnist": defined_in(mnist),
    "learn.python.learn.preprocessing.categorical_vocabulary": _TEXT,
    "learn.python.learn.preprocessing.text": _TEXT,
    "legacy_seq2seq": _LEGACY,
    "legacy_seq2seq.python.ops.seq2seq": _LEGACY,
    "lookup": defined_in(lookup),
    "opt": defined_in(optimizers),
    "predictor": {"from_saved_model": saved_models.Predictor},
    "rnn": _RNN,
    **{f"rnn.python.ops.{each}": _RNN for each in ("core_rnn_cell", "rnn_cell", "rnn")},
    "seq2seq": _SEQ2SEQ,
    **{
        f"seq2seq.python.ops.{each}": _SEQ2SEQ
        for each in (
            "attention_wrapper",
            "basic_decoder",
            "beam_search_decoder",
            "decoder",
            "helper",
            "loss",
        )
    },
    "tensorboard.plugins.projector": {
        "ProjectorConfig": _messages.ProjectorConfig,
        "visualize_embeddings": layers.visualize_embeddings,
    },
    "tpu": TPU,
    "training": chosen_from(hparams, "HParams"),
    "training.python.training.hparam": chosen_from(hparams, "HParams"),
    "util": chosen_from(building, "constant_value"),
}
TABLE = {f"contrib.{path}": names for path, names in _MODULES.items()}
