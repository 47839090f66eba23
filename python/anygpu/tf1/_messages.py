"""The protobuf messages that scripts build or read, with the fields that they use."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Each field is "number name type". A type may start with [] for a list, or with {} for a map.
_SCHEMA = {
    "HistogramProto": "1 min double, 2 max double, 3 num double, 4 sum double, "
    "5 sum_squares double, 6 bucket_limit []double, 7 bucket []double",
    "Image": "1 height int32, 2 width int32, 3 colorspace int32, 4 encoded_image_string bytes",
    "Value": "1 tag string, 2 simple_value float, 4 image Image, 5 histo HistogramProto",
    "Summary": "1 value []Value",
    "Event": "1 wall_time double, 2 step int64, 3 file_version string, 4 graph_def bytes, "
    "5 summary Summary",
    "Dim": "1 size int64",
    "TensorShapeProto": "2 dim []Dim, 3 unknown_rank bool",
    "ListValue": "7 shape []TensorShapeProto",
    "AttrValue": "1 list ListValue",
    "NodeDef": "1 name string, 2 op string, 3 input []string, 4 device string, 5 attr {}AttrValue",
    "GraphDef": "1 node []NodeDef",
    "BytesList": "1 value []bytes",
    "FloatList": "1 value []float",
    "Int64List": "1 value []int64",
    "Feature": "1 bytes_list BytesList, 2 float_list FloatList, 3 int64_list Int64List",
    "Features": "1 feature {}Feature",
    "Example": "1 features Features",
    "CheckpointState": "1 model_checkpoint_path string, 2 all_model_checkpoint_paths []string, "
    "3 all_model_checkpoint_timestamps []double, 4 last_preserved_timestamp double",
    "DeviceAttributes": "1 name string, 2 device_type string, 4 memory_limit int64, "
    "7 physical_device_desc string",
    "GPUOptions": "1 per_process_gpu_memory_fraction double, 2 allocator_type string, "
    "4 allow_growth bool, 5 visible_device_list string, 8 force_gpu_compatible bool",
    "OptimizerOptions": "3 opt_level int32, 5 global_jit_level int32",
    "GraphOptions": "3 optimizer_options OptimizerOptions",
    "ConfigProto": "1 device_count {}int32, 2 intra_op_parallelism_threads int32, "
    "5 inter_op_parallelism_threads int32, 6 gpu_options GPUOptions, 7 allow_soft_placement bool, "
    "8 log_device_placement bool, 10 graph_options GraphOptions, 11 operation_timeout_in_ms int64",
    "RunOptions": "1 trace_level int32, 2 timeout_in_ms int64, "
    "7 report_tensor_allocations_upon_oom bool",
    "RunMetadata": "",
}
_PACKAGE = "anygpu.tf1"
_Field = descriptor_pb2.FieldDescriptorProto


def _add_field(message: Any, number: str, name: str, kind: str) -> None:
    is_repeated = kind.startswith(("[]", "{}"))
    label = _Field.LABEL_REPEATED if is_repeated else _Field.LABEL_OPTIONAL
    field = message.field.add(name=name, number=int(number), label=label)
    element = kind[2:] if is_repeated else kind
    if kind.startswith("{}"):
        entry = message.nested_type.add(name=name.title().replace("_", "") + "Entry")
        entry.options.map_entry = True
        _add_field(entry, "1", "key", "string")
        _add_field(entry, "2", "value", element)
        element = f"{message.name}.{entry.name}"
    if element[0].isupper():
        field.type, field.type_name = _Field.TYPE_MESSAGE, f".{_PACKAGE}.{element}"
    else:
        field.type = getattr(_Field, f"TYPE_{element.upper()}")
        if is_repeated and element not in ("string", "bytes"):
            field.options.packed = True


def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="anygpu/tf1.proto", package=_PACKAGE)
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for field in filter(None, fields.split(", ")):
            _add_field(message, *field.split())
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{_PACKAGE}.{name}"))
        for name in _SCHEMA
    }


_CLASSES = _classes()
_CLASSES["Summary"].Value, _CLASSES["Summary"].Image = _CLASSES["Value"], _CLASSES["Image"]
_CLASSES["RunOptions"].NO_TRACE, _CLASSES["RunOptions"].FULL_TRACE = 0, 3
_CLASSES["OptimizerOptions"].OFF, _CLASSES["OptimizerOptions"].ON_1 = -1, 1


def __getattr__(name: str) -> Any:
    if name not in _CLASSES:
        raise AttributeError(name)
    return _CLASSES[name]
