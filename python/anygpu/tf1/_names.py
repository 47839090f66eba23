"""The table of TensorFlow's modules and the names in each."""

import contextlib
import os
from typing import Any

from anygpu import _messages
from anygpu._front_ends import Names, chosen_from, defined_in
from anygpu.tf1 import _files, _system
from anygpu.tf1._graph import building, devices, dtypes, errors, graph, nest, nodes, session, shapes
from anygpu.tf1._inputs import (
    datasets,
    decoding,
    file_datasets,
    images,
    iterators,
    mnist,
    producers,
    queues,
    records,
    threads,
)
from anygpu.tf1._models import (
    base_layer,
    cell_wrappers,
    cells,
    contrib_layers,
    contrib_weights,
    initializers,
    layers,
    losses,
    metrics,
    moving_averages,
    normalization,
    recurrent,
    scopes,
    variables,
    window_layers,
)
from anygpu.tf1._ops import (
    arranging,
    candidates,
    clipping,
    control_flow,
    creation,
    cross_entropy,
    diagonals,
    elementwise,
    embeddings,
    gradients,
    host,
    image,
    indexed_slices,
    indexing,
    loops,
    matrices,
    nn,
    random,
    reductions,
    resizing,
    sampled_losses,
    slicing,
    windows,
)
from anygpu.tf1._training import (
    checkpoints,
    hooks,
    monitored,
    optimizers,
    saver,
    schedules,
    summaries,
)


def _as_text(text: Any, encoding: str = "utf-8") -> str:
    return text.decode(encoding) if isinstance(text, bytes) else str(text)


def _disabled() -> None:
    """Does nothing, because there is no eager mode or version 2 behaviour to disable."""


_TYPES = {name: each for name, each in vars(dtypes).items() if isinstance(each, dtypes.DType)}
_TYPES |= chosen_from(dtypes, "DType as_dtype")
_MATH = defined_in(elementwise, reductions, matrices, clipping) | chosen_from(
    indexing, "unsorted_segment_sum confusion_matrix"
)
_MATH |= chosen_from(
    nn, "in_top_k l2_normalize zero_fraction softmax log_softmax softplus softsign"
)
_DECODERS = defined_in(images)
_IO = defined_in(decoding, records) | _DECODERS
_GFILE = defined_in(_files) | _files.OLD_NAMES
_CELLS = defined_in(cells, cell_wrappers)
_INITIALIZERS = (
    "zeros ones constant random_uniform random_normal truncated_normal variance_scaling "
)
_INITIALIZERS += "glorot_uniform glorot_normal orthogonal uniform_unit_scaling"
_SAMPLERS = (
    "uniform_candidate_sampler log_uniform_candidate_sampler fixed_unigram_candidate_sampler"
)
_NEST = defined_in(nest)

TABLE: dict[str, Names] = {
    "": {
        **_TYPES,
        **_MATH,
        **_IO,
        **defined_in(graph, shapes, creation, arranging, indexing, control_flow, gradients, host),
        **defined_in(variables, scopes, queues),
        **defined_in(slicing, diagonals, loops),
        **chosen_from(indexed_slices, "IndexedSlices"),
        **chosen_from(matrices, "matrix_inverse=inv matrix_determinant=det matrix_solve=solve"),
        **chosen_from(random, "normal uniform shuffle", "random_{}"),
        **chosen_from(random, "truncated_normal multinomial random_crop"),
        **chosen_from(initializers, _INITIALIZERS, "{}_initializer"),
        **chosen_from(nodes, "Tensor Operation"),
        **chosen_from(session, "Session InteractiveSession"),
        **chosen_from(_messages, "ConfigProto GPUOptions GraphOptions OptimizerOptions RunOptions"),
        **chosen_from(_messages, "RunMetadata Summary HistogramProto Event"),
        "AUTO_REUSE": scopes.AUTO_REUSE,
        "OpError": errors.OpError,
        "_subscript": slicing._subscript,
        "convert_to_tensor": building.convert_to_tensor,
        "get_logger": _system.get_logger,
        "newaxis": None,
        "executing_eagerly": lambda: False,
        "colocate_with": lambda op, ignore_existing=False: contextlib.nullcontext(),
        **dict.fromkeys(
            ["disable_eager_execution", "disable_v2_behavior", "disable_resource_variables"],
            _disabled,
        ),
    },
    "app": {"run": _system.run},
    "app.flags": _system.FLAGS,
    "compat": {
        "as_bytes": building.as_bytes,
        "as_str": _as_text,
        "as_text": _as_text,
        "as_str_any": _as_text,
        "path_to_str": os.fsdecode,
    },
    "contrib.framework": chosen_from(schedules, "get_or_create_global_step get_global_step"),
    "contrib.layers": defined_in(contrib_layers, contrib_weights),
    "contrib.rnn": _CELLS | chosen_from(recurrent, "static_rnn static_bidirectional_rnn"),
    "contrib.seq2seq": chosen_from(losses, "sequence_loss"),
    "data": defined_in(datasets, file_datasets) | chosen_from(iterators, "Iterator"),
    "data.experimental": chosen_from(datasets, "AUTOTUNE"),
    "debugging": chosen_from(host, "Assert assert_equal assert_less assert_greater check_numerics"),
    "dtypes": _TYPES | chosen_from(elementwise, "cast saturate_cast"),
    "errors": defined_in(errors),
    "examples.tutorials.mnist.input_data": defined_in(mnist),
    "flags": _system.FLAGS,
    "gfile": _GFILE,
    "image": defined_in(image, resizing) | chosen_from(random, "random_crop") | _DECODERS,
    "initializers": defined_in(initializers)
    | chosen_from(
        variables,
        "global_variables=global_variables_initializer local_variables=local_variables_initializer",
    ),
    "io": _IO,
    "io.gfile": _GFILE,
    "layers": defined_in(layers, window_layers, normalization) | chosen_from(base_layer, "Layer"),
    "linalg": defined_in(matrices)
    | chosen_from(reductions, "norm")
    | chosen_from(clipping, "global_norm")
    | chosen_from(
        diagonals, "band_part=matrix_band_part diag=matrix_diag diag_part=matrix_diag_part"
    )
    | chosen_from(diagonals, "tensor_diag=diag tensor_diag_part=diag_part")
    | chosen_from(creation, "eye")
    | chosen_from(arranging, "matrix_transpose"),
    "logging": _system.LOGGING,
    "losses": defined_in(losses, but="sequence_loss"),
    "math": _MATH,
    "metrics": defined_in(metrics),
    "nest": _NEST,
    "nn": defined_in(nn, cross_entropy, windows, recurrent, embeddings, sampled_losses)
    | defined_in(candidates, but="Candidates AccidentalHits")
    | chosen_from(elementwise, "sigmoid tanh")
    | chosen_from(reductions, "top_k")
    | chosen_from(random, "dropout"),
    "nn.rnn_cell": _CELLS,
    "python.client.device_lib": chosen_from(devices, "list_local_devices"),
    "python.framework.dtypes": _TYPES,
    "python.framework.ops": defined_in(graph)
    | chosen_from(building, "convert_to_tensor")
    | chosen_from(indexed_slices, "IndexedSlices IndexedSlicesValue")
    | chosen_from(nodes, "Tensor"),
    "python.ops.control_flow_ops": defined_in(control_flow, loops),
    "python.ops.rnn": defined_in(recurrent),
    "python.ops.rnn_cell": _CELLS,
    "python.platform.flags": _system.FLAGS,
    "python.platform.gfile": _GFILE,
    "python.training.moving_averages": defined_in(moving_averages),
    "python.util.nest": _NEST,
    "python_io": chosen_from(records, "TFRecordWriter tf_record_iterator"),
    "random": chosen_from(random, "normal uniform truncated_normal shuffle multinomial categorical")
    | chosen_from(candidates, _SAMPLERS)
    | chosen_from(graph, "set_random_seed"),
    "strings": chosen_from(host, "join=string_join as_string to_number=string_to_number"),
    "summary": defined_in(summaries),
    "test": chosen_from(devices, "is_gpu_available gpu_device_name is_built_with_cuda"),
    "train": defined_in(optimizers, schedules, checkpoints, saver, hooks, monitored, producers)
    | defined_in(moving_averages)
    | defined_in(threads, but="Prefetcher")
    | chosen_from(records, "match_filenames_once summary_iterator")
    | chosen_from(
        _messages, "Example Features Feature BytesList FloatList Int64List CheckpointState"
    ),
    "train.queue_runner": chosen_from(threads, "QueueRunner add_queue_runner start_queue_runners"),
}
