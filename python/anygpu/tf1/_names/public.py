"""TensorFlow's documented modules."""

import numbers
import os

from anygpu import _messages
from anygpu._front_ends import Names, chosen_from, defined_in
from anygpu.tf1 import _files, _system, _utilities
from anygpu.tf1._contrib import cells as more_cells
from anygpu.tf1._contrib import optimizers as more_optimizers
from anygpu.tf1._control import control_flow, loops, tensor_arrays
from anygpu.tf1._estimator import (
    canned,
    estimator,
    experiments,
    exporting,
    feature_columns,
    inputs,
    settings,
    tpu,
)
from anygpu.tf1._formats import tensor_protos
from anygpu.tf1._gradients import backpropagation, custom
from anygpu.tf1._graph import (
    building,
    devices,
    dtypes,
    errors,
    graph,
    nest,
    nodes,
    placement,
    session,
    shapes,
)
from anygpu.tf1._graph_defs import freezing, graph_files, importer, meta_graphs, saved_models
from anygpu.tf1._inputs import (
    datasets,
    decoding,
    examples,
    file_datasets,
    images,
    iterators,
    mnist,
    producers,
    queues,
    records,
    threads,
    transformations,
)
from anygpu.tf1._models import (
    base_layer,
    cell_wrappers,
    cells,
    confusion_metrics,
    distributions,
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
    assertions,
    assignments,
    blocks,
    boxes,
    candidates,
    clipping,
    creation,
    cross_entropy,
    diagonals,
    elementwise,
    embeddings,
    grouping,
    host,
    image,
    indexed_slices,
    indexing,
    lookup,
    matrices,
    nn,
    random,
    reductions,
    resizing,
    sampled_losses,
    segments,
    slicing,
    strings,
    windows,
)
from anygpu.tf1._sparse import arithmetic as sparse_arithmetic
from anygpu.tf1._sparse import arranging as sparse_arranging
from anygpu.tf1._sparse import sequences, tensors
from anygpu.tf1._training import (
    checkpoints,
    hooks,
    monitored,
    optimizer,
    optimizers,
    saver,
    schedules,
    session_manager,
    summaries,
    supervisor,
    warm_start,
)

TYPES = {name: each for name, each in vars(dtypes).items() if isinstance(each, dtypes.DType)}
TYPES |= chosen_from(dtypes, "DType as_dtype")
_MATH = defined_in(elementwise, reductions, matrices, clipping, segments)
_MATH |= chosen_from(indexing, "confusion_matrix") | chosen_from(
    grouping, "bincount invert_permutation"
)
_MATH |= chosen_from(
    nn, "in_top_k l2_normalize zero_fraction softmax log_softmax softplus softsign"
)
_DECODERS = defined_in(images)
_IO = defined_in(decoding, examples, records) | _DECODERS
GFILE = defined_in(_files) | _files.OLD_NAMES
CELLS = defined_in(cells, cell_wrappers) | chosen_from(more_cells, "DeviceWrapper")
_INITIALIZERS = """zeros ones constant random_uniform random_normal truncated_normal
    variance_scaling glorot_uniform glorot_normal orthogonal uniform_unit_scaling"""
_SAMPLERS = (
    "uniform_candidate_sampler log_uniform_candidate_sampler fixed_unigram_candidate_sampler"
)
_EMBEDDINGS = "embedding_lookup_sparse safe_embedding_lookup_sparse"
_SPARSE = defined_in(tensors, sparse_arranging) | defined_in(sparse_arithmetic, but=_EMBEDDINGS)
_STRINGS = defined_in(strings, but="fingerprint")
_MESSAGES = """ConfigProto GPUOptions GraphOptions OptimizerOptions RunOptions RunMetadata
    Summary HistogramProto Event SessionLog GraphDef NodeDef AttrValue MetaGraphDef TensorInfo"""

TOP: Names = {
    **TYPES,
    **_MATH,
    **_IO,
    **_SPARSE,
    **defined_in(
        graph, shapes, creation, arranging, blocks, indexing, grouping, slicing, diagonals
    ),
    **defined_in(control_flow, loops, tensor_arrays, host, assertions),
    **defined_in(variables, assignments, scopes, queues),
    **defined_in(backpropagation, custom, but="GradientCall has_rule by_rule"),
    **chosen_from(
        strings,
        "string_join as_string string_to_number string_split string_strip substr reduce_join "
        "regex_replace string_to_hash_bucket_fast",
    ),
    **chosen_from(indexed_slices, "IndexedSlices"),
    **chosen_from(matrices, "inverse=inv determinant=det solve triangular_solve", "matrix_{}"),
    **chosen_from(matrices, "self_adjoint_eig=eigh self_adjoint_eigvals=eigvalsh"),
    **chosen_from(random, "normal uniform shuffle gamma poisson", "random_{}"),
    **chosen_from(random, "truncated_normal multinomial random_crop"),
    **chosen_from(initializers, _INITIALIZERS, "{}_initializer"),
    **chosen_from(nodes, "Tensor Operation"),
    **chosen_from(session, "Session InteractiveSession"),
    **chosen_from(
        building,
        "convert_to_tensor register_tensor_conversion_function get_static_value=constant_value",
    ),
    **chosen_from(tensor_protos, "make_tensor_proto make_ndarray"),
    **chosen_from(_messages, _MESSAGES),
    **dict.fromkeys(
        ["disable_eager_execution", "disable_v2_behavior", "disable_resource_variables"],
        _utilities.disabled,
    ),
    "AUTO_REUSE": scopes.AUTO_REUSE,
    "DeviceSpec": placement.DeviceSpec,
    "OpError": errors.OpError,
    "edit_distance": sequences.edit_distance,
    "import_graph_def": importer.import_graph_def,
    "_subscript": slicing._subscript,
    "_elements_at": sparse_arithmetic._elements_at,
    "get_logger": _system.get_logger,
    "newaxis": None,
    "executing_eagerly": lambda: False,
}
NN: Names = {
    **defined_in(nn, cross_entropy, windows, recurrent, embeddings, sampled_losses),
    **defined_in(candidates, but="Candidates AccidentalHits"),
    **defined_in(sequences, but="edit_distance"),
    **chosen_from(blocks, "depth_to_space space_to_depth space_to_batch"),
    **chosen_from(sparse_arithmetic, _EMBEDDINGS),
    **chosen_from(elementwise, "sigmoid tanh"),
    "top_k": reductions.top_k,
    "dropout": random.dropout,
}
TRAIN: Names = {
    **defined_in(optimizers, schedules, checkpoints, saver, hooks, monitored, producers),
    **defined_in(moving_averages, supervisor, warm_start),
    **defined_in(threads, but="Prefetcher"),
    **chosen_from(placement, "ClusterSpec Server replica_device_setter"),
    **chosen_from(records, "match_filenames_once summary_iterator"),
    **chosen_from(
        _messages, "Example Features Feature BytesList FloatList Int64List CheckpointState"
    ),
    **chosen_from(_messages, "SequenceExample FeatureList FeatureLists SaverDef"),
    "Optimizer": optimizer.Optimizer,
    "SessionManager": session_manager.SessionManager,
    "SyncReplicasOptimizer": more_optimizers.SyncReplicasOptimizer,
    "export_meta_graph": meta_graphs.export_meta_graph,
    "write_graph": graph_files.write_graph,
}
LAYERS = defined_in(layers, window_layers, normalization) | chosen_from(
    base_layer, "Layer InputSpec"
)
METRICS = defined_in(metrics, confusion_metrics)
TRANSFORMATIONS = defined_in(transformations) | chosen_from(datasets, "AUTOTUNE")
TPU = defined_in(tpu) | chosen_from(more_optimizers, "CrossShardOptimizer")
_SIGNATURES = {
    name: getattr(saved_models, name)
    for name in (
        f"{each}_signature_def" for each in ("build", "predict", "classification", "regression")
    )
}
SAVED_MODEL: dict[str, Names] = {
    "builder": chosen_from(saved_models, "SavedModelBuilder Builder"),
    "constants": saved_models.CONSTANTS,
    "loader": chosen_from(saved_models, "load maybe_saved_model_directory"),
    "main_op": {"main_op": monitored.Scaffold.default_local_init_op},
    "signature_constants": saved_models.SIGNATURE_NAMES,
    "signature_def_utils": _SIGNATURES,
    "tag_constants": saved_models.TAGS,
    "utils": chosen_from(saved_models, "build_tensor_info get_tensor_from_tensor_info"),
}

TABLE: dict[str, Names] = {
    "": TOP,
    "app": {"run": _system.run},
    "app.flags": _system.FLAGS,
    "compat": {
        **dict.fromkeys(["as_str", "as_text", "as_str_any"], _utilities.as_text),
        **chosen_from(shapes, "dimension_value dimension_at_index"),
        "as_bytes": building.as_bytes,
        "path_to_str": os.fsdecode,
        "bytes_or_text_types": (bytes, str),
        "integral_types": (numbers.Integral,),
        "real_types": (numbers.Real,),
    },
    "data": defined_in(datasets, file_datasets)
    | {"Iterator": iterators.Iterator, "Options": transformations.Options},
    "data.experimental": TRANSFORMATIONS,
    "debugging": defined_in(assertions) | chosen_from(elementwise, "is_nan is_inf is_finite"),
    "distribute": {"get_replica_context": lambda: None},
    "distributions": defined_in(distributions),
    "dtypes": TYPES
    | chosen_from(elementwise, "cast saturate_cast")
    | chosen_from(strings, "as_string"),
    "errors": defined_in(errors),
    "estimator": defined_in(estimator, settings, experiments, canned, hooks),
    "estimator.export": defined_in(exporting, but="export"),
    "estimator.inputs": defined_in(inputs),
    "estimator.tpu": TPU,
    "examples.tutorials.mnist.input_data": defined_in(mnist),
    "feature_column": defined_in(feature_columns),
    "flags": _system.FLAGS,
    "gfile": GFILE,
    "graph_util": defined_in(freezing) | chosen_from(importer, "import_graph_def"),
    "image": defined_in(image, resizing, boxes)
    | _DECODERS
    | {"random_crop": random.random_crop, "extract_image_patches": blocks.extract_image_patches},
    "initializers": defined_in(initializers)
    | chosen_from(
        variables,
        "global_variables=global_variables_initializer "
        "local_variables=local_variables_initializer variables=variables_initializer "
        "tables_initializer",
    ),
    "io": _IO | chosen_from(graph_files, "write_graph"),
    "io.gfile": GFILE,
    "layers": LAYERS,
    "linalg": defined_in(matrices)
    | chosen_from(reductions, "norm")
    | chosen_from(clipping, "global_norm")
    | chosen_from(
        diagonals,
        "band_part=matrix_band_part diag=matrix_diag diag_part=matrix_diag_part "
        "set_diag=matrix_set_diag tensor_diag=diag tensor_diag_part=diag_part",
    )
    | chosen_from(creation, "eye")
    | chosen_from(nn, "l2_normalize")
    | chosen_from(arranging, "matrix_transpose transpose=matrix_transpose"),
    "logging": _system.LOGGING,
    "lookup": defined_in(lookup),
    "losses": defined_in(losses, but="sequence_loss"),
    "math": _MATH,
    "metrics": METRICS,
    "nest": defined_in(nest),
    "nn": NN,
    "nn.rnn_cell": CELLS,
    "python_io": chosen_from(
        records, "TFRecordWriter tf_record_iterator TFRecordOptions TFRecordCompressionType"
    ),
    "random": chosen_from(
        random, "normal uniform truncated_normal shuffle multinomial categorical gamma poisson"
    )
    | chosen_from(candidates, _SAMPLERS)
    | chosen_from(graph, "set_random_seed"),
    "saved_model": {name: x for each in SAVED_MODEL.values() for name, x in each.items()}
    | {"simple_save": saved_models.simple_save},
    **{f"saved_model.{name}": each for name, each in SAVED_MODEL.items()},
    "sparse": {name.removeprefix("sparse_"): each for name, each in _SPARSE.items()}
    | chosen_from(sparse_arranging, "to_dense=sparse_tensor_to_dense")
    | chosen_from(
        sparse_arithmetic,
        "matmul=sparse_tensor_dense_matmul sparse_dense_matmul=sparse_tensor_dense_matmul",
    )
    | chosen_from(
        segments,
        "segment_sum=sparse_segment_sum segment_mean=sparse_segment_mean "
        "segment_sqrt_n=sparse_segment_sqrt_n",
    ),
    "strings": {name.removeprefix("string_"): each for name, each in _STRINGS.items()}
    | {"split": strings.split},
    "summary": defined_in(summaries) | chosen_from(_messages, "Summary Event SessionLog"),
    "test": chosen_from(devices, "is_gpu_available gpu_device_name is_built_with_cuda"),
    "tpu": TPU,
    "train": TRAIN,
    "train.queue_runner": chosen_from(threads, "QueueRunner add_queue_runner start_queue_runners"),
}
