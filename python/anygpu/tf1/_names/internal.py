"""The modules below tensorflow.python and tensorflow.core, which libraries and scripts import.

Each has all names of its kind, and so more than TensorFlow's has.
"""

import contextlib

from anygpu import _messages
from anygpu._front_ends import Names, chosen_from, defined_in
from anygpu.tf1 import _files, _system, _utilities
from anygpu.tf1._contrib import cells
from anygpu.tf1._estimator import estimator, settings
from anygpu.tf1._graph import building, devices, errors, graph, nest, nodes, placement, session
from anygpu.tf1._graph_defs import freezing
from anygpu.tf1._models import (
    confusion_metrics,
    initializers,
    losses,
    metrics,
    variables,
    weighting,
)
from anygpu.tf1._names import public
from anygpu.tf1._ops import grouping, indexed_slices, lookup
from anygpu.tf1._training import checkpoints, evaluation, summaries, update_rules

_CLASSES = """Zeros=zeros Ones=ones Constant=constant RandomUniform=random_uniform
    RandomNormal=random_normal TruncatedNormal=truncated_normal VarianceScaling=variance_scaling
    Orthogonal=orthogonal Initializer"""
_OPS: Names = {
    **public.TOP,
    **public.NN,
    **defined_in(lookup),
    **chosen_from(initializers, _CLASSES),
    **chosen_from(weighting, "broadcast_weights"),
    **chosen_from(indexed_slices, "IndexedSlicesValue"),
    "variable": variables.Variable,
    "shape_internal": lambda input, name=None, optimize=True: public.TOP["shape"](input, name),
    "remove_squeezable_dimensions": metrics._matched,
    "constant_value": building.constant_value,
    "smart_constant_value": building.constant_value,
    "_bucketize": grouping._bucketize,
    "_TensorLike": nodes.TensorLike,
    "_as_graph_element": _utilities.as_graph_element,
    "_get_graph_from_inputs": graph._get_graph_from_inputs,
    "is_dense_tensor_like": lambda x: isinstance(x, nodes.Tensor),
    "DeviceSpecV1": placement.DeviceSpec,
    "GraphOrParentsInXlaContext": lambda graph: False,
}
_OP_MODULES = """array_ops check_ops clip_ops confusion_matrix control_flow_ops control_flow_util
    ctc_ops custom_gradient data_flow_ops embedding_ops functional_ops gen_array_ops gen_math_ops
    gen_nn_ops gradients gradients_impl histogram_ops init_ops io_ops linalg_ops logging_ops
    lookup_ops map_fn math_ops nn nn_impl nn_ops parsing_ops random_ops resource_variable_ops rnn
    script_ops sparse_ops standard_ops state_ops string_ops tensor_array_ops variable_scope
    variables weights_broadcast_ops"""
_FRAMEWORK_MODULES = """constant_op device device_spec importer ops random_seed smart_cond
    sparse_tensor tensor_shape tensor_util"""
_TRAINING_MODULES = """adam basic_session_run_hooks checkpoint_management checkpoint_utils
    coordinator device_setter input learning_rate_decay monitored_session moving_averages
    optimizer queue_runner saver session_run_hook supervisor sync_replicas_optimizer training
    training_util"""
_METRICS = public.METRICS | chosen_from(
    metrics, "_aggregate_variable _remove_squeezable_dimensions _safe_scalar_div=_ratio"
)
_METRICS |= chosen_from(confusion_metrics, "_confusion_matrix_at_thresholds")
_CELLS = public.CELLS | {"_linear": cells._linear}
_MESSAGES = {
    "example.example_pb2": "Example SequenceExample",
    "example.feature_pb2": (
        "Feature Features FeatureList FeatureLists BytesList FloatList Int64List"
    ),
    "framework.attr_value_pb2": "AttrValue",
    "framework.graph_pb2": "GraphDef",
    "framework.node_def_pb2": "NodeDef",
    "framework.summary_pb2": "Summary HistogramProto",
    "framework.tensor_pb2": "TensorProto",
    "framework.tensor_shape_pb2": "TensorShapeProto",
    "protobuf.config_pb2": "CallableOptions ConfigProto GPUOptions RunMetadata RunOptions",
    "protobuf.meta_graph_pb2": "MetaGraphDef SignatureDef TensorInfo",
    "protobuf.saved_model_pb2": "SavedModel",
    "protobuf.saver_pb2": "SaverDef",
    "util.event_pb2": "Event SessionLog",
}
_FILE_IO = """FileIO=GFile file_exists=exists is_directory=isdir get_matching_files=glob
    list_directory=listdir recursive_create_dir=makedirs create_dir=mkdir delete_file=remove
    delete_recursively=rmtree copy rename read_file_to_string write_string_to_file"""

_MODULES: dict[str, Names] = {
    **{f"ops.{each}": _OPS for each in _OP_MODULES.split()},
    **{f"framework.{each}": _OPS for each in _FRAMEWORK_MODULES.split()},
    **{f"training.{each}": public.TRAIN for each in _TRAINING_MODULES.split()},
    **{
        f"layers.{each}": public.LAYERS
        for each in ("base", "convolutional", "core", "layers", "normalization", "pooling")
    },
    **{f"saved_model.{name}": each for name, each in public.SAVED_MODEL.items()},
    **dict.fromkeys(["framework.errors", "framework.errors_impl"], defined_in(errors)),
    **dict.fromkeys(["framework.graph_util", "framework.graph_util_impl"], defined_in(freezing)),
    **dict.fromkeys(["ops.metrics", "ops.metrics_impl"], _METRICS),
    **dict.fromkeys(["ops.rnn_cell", "ops.rnn_cell_impl"], _CELLS),
    **dict.fromkeys(
        ["estimator.estimator", "estimator.model_fn", "estimator.run_config"],
        defined_in(estimator, settings),
    ),
    "client.device_lib": chosen_from(devices, "list_local_devices"),
    "client.session": chosen_from(session, "Session InteractiveSession"),
    "client.timeline": chosen_from(devices, "Timeline"),
    "eager.backprop": {},
    "eager.context": {"executing_eagerly": lambda: False},
    "framework.dtypes": public.TYPES,
    "framework.graph_io": {"write_graph": public.TRAIN["write_graph"]},
    "keras.engine.input_spec": {"InputSpec": public.LAYERS["InputSpec"]},
    "lib.io.file_io": chosen_from(_files, _FILE_IO),
    "ops.image_ops": public.TABLE["image"],
    "ops.losses.losses": defined_in(losses, but="sequence_loss"),
    "platform.app": {"run": _system.run},
    "platform.flags": _system.FLAGS,
    "platform.gfile": public.GFILE,
    "platform.tf_logging": _system.LOGGING,
    "pywrap_tensorflow": chosen_from(checkpoints, "NewCheckpointReader"),
    "summary.summary": defined_in(summaries),
    "tf2": {"enabled": lambda: False},
    "tools.inspect_checkpoint": chosen_from(checkpoints, "print_tensors_in_checkpoint_file"),
    "training.evaluation": chosen_from(
        evaluation, "_StopAfterNEvalsHook _evaluate_once _get_or_create_eval_step"
    ),
    "training.training_ops": update_rules.FUNCTIONS,
    "util.all_util": chosen_from(_utilities, "make_all remove_undocumented"),
    "util.compat": public.TABLE["compat"],
    "util.deprecation": chosen_from(
        _utilities, "deprecated=unchanged deprecated_args=unchanged deprecated_argument_lookup"
    ),
    "util.nest": defined_in(nest),
    "util.tf_contextlib": {"contextmanager": contextlib.contextmanager},
    "util.tf_decorator": chosen_from(_utilities, "make_decorator"),
    "util.tf_export": chosen_from(_utilities, "tf_export=unchanged"),
    "util.tf_inspect": chosen_from(_utilities, "getargspec"),
}
TABLE = {f"python.{path}": names for path, names in _MODULES.items()}
TABLE |= {f"core.{path}": chosen_from(_messages, names) for path, names in _MESSAGES.items()}
