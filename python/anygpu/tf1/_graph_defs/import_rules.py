"""How to build each of TensorFlow's operations.

A builder takes a node's inputs, and the attributes that it has parameters for. Of the others, those
that give types or only tune TensorFlow are dropped, and the rest are refused.
"""

import json
import re
from typing import Any

import numpy as np

from anygpu.tf1._control import control_flow
from anygpu.tf1._control.tensor_arrays import TensorArray
from anygpu.tf1._formats import tensor_protos
from anygpu.tf1._gradients.backpropagation import gradients
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import (
    Function,
    Takes,
    apply,
    constant_of,
    constant_value,
    convert_to_tensor,
    on_the_host,
    typed,
)
from anygpu.tf1._graph.graph import get_default_graph
from anygpu.tf1._graph.nodes import Tensor
from anygpu.tf1._graph_defs import import_layers, import_training
from anygpu.tf1._graph_defs.exporter import GRADIENTS, UNEXPORTED
from anygpu.tf1._graph_defs.signatures import BINARY, UNARY
from anygpu.tf1._inputs import decoding, examples, images, records
from anygpu.tf1._ops import (
    arranging,
    assertions,
    blocks,
    candidates,
    creation,
    diagonals,
    elementwise,
    grouping,
    host,
    image,
    indexing,
    lookup,
    matrices,
    nn,
    random,
    reductions,
    segments,
    slicing,
    strings,
)
from anygpu.tf1._ops.indexed_slices import IndexedSlices
from anygpu.tf1._sparse import arithmetic as sparse_arithmetic
from anygpu.tf1._sparse import arranging as sparse
from anygpu.tf1._sparse import sequences
from anygpu.tf1._sparse.tensors import SparseTensor
from anygpu.tf1._training import summaries

_MODULES = (
    elementwise,
    nn,
    arranging,
    creation,
    indexing,
    segments,
    grouping,
    diagonals,
    blocks,
    image,
    strings,
    decoding,
    images,
    records,
    reductions,
)
# The function has the operation's name in snake case, and takes its inputs and attributes.
_ALIKE = f"""{UNARY} {BINARY} LogicalNot LogicalAnd LogicalOr StopGradient Rank Shape Size
    Reshape Transpose ExpandDims Tile BroadcastTo ReverseV2 ReverseSequence Roll Fill LinSpace
    ZerosLike OnesLike Where GatherNd ScatterNd TensorScatterUpdate TensorScatterAdd
    TensorScatterSub UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin
    SegmentSum SegmentMean SegmentProd SegmentMax SegmentMin SparseSegmentSum SparseSegmentMean
    SparseSegmentSqrtN Unique UniqueWithCounts InvertPermutation DynamicPartition MatrixDiag
    MatrixDiagPart MatrixSetDiag MatrixBandPart Diag DiagPart DepthToSpace SpaceToDepth
    SpaceToBatch BatchToSpace ExtractImagePatches L2Loss Softmax LogSoftmax LeakyRelu BiasAdd
    EnsureShape PlaceholderWithDefault Cumsum Cumprod ArgMax ArgMin AsString StringToNumber
    StringStrip Substr RegexReplace RegexFullMatch StringToHashBucketFast ReduceJoin DecodeRaw
    DecodeJpeg DecodePng DecodeBmp EncodePng ReadFile AdjustHue AdjustSaturation"""
_OTHER_NAMES = {
    "Neg": "negative",
    "Sub": "subtract",
    "Mul": "multiply",
    "RealDiv": "realdiv",
    "FloorMod": "floormod",
    "TruncateDiv": "truncatediv",
    "TruncateMod": "truncatemod",
}


def _function_for(kind: str) -> Function:
    name = _OTHER_NAMES.get(kind) or re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", kind).lower()
    found: Function = next(getattr(each, name) for each in _MODULES if hasattr(each, name))
    return found


def _constant(value: Any, dtype: Any) -> Tensor:
    array = tensor_protos.make_ndarray(value)
    return convert_to_tensor(array, dtype) if dtype is dtypes.bfloat16 else constant_of(array)


def _identity(x: Any) -> Any:
    if not isinstance(x, Tensor):
        return x
    result = arranging.identity(x)
    result.tensor_array = x.tensor_array
    return result


def _cast(x: Tensor, *, DstT: Any, Truncate: bool = False) -> Tensor:
    if Truncate and x.dtype.is_floating and DstT.is_floating and DstT.size < x.dtype.size:
        raise NotImplementedError("anygpu rounds floats, and does not truncate them")
    return elementwise.cast(x, DstT)


def _divide(x: Tensor, y: Tensor) -> Any:
    return (elementwise.truncatediv if x.dtype.is_integer else elementwise.realdiv)(x, y)


def _reduction(function: Function) -> Function:
    return lambda x, axes, keep_dims=False: function(x, axes, keep_dims)


def _seed(first: int, second: int) -> int | None:
    return hash((first, second)) if first or second else None


def _draw(function: Function) -> Function:
    """`function` takes the node's inputs, a type and a seed."""

    def build(
        *inputs: Any, dtype: Any = None, output_dtype: Any = None, seed: int = 0, seed2: int = 0
    ) -> Any:
        return function(*inputs, dtype or output_dtype, _seed(seed, seed2))

    return build


def _sampler(function: Function) -> Function:
    def build(
        labels: Tensor,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int = 0,
        seed2: int = 0,
    ) -> Any:
        return function(labels, num_true, num_sampled, unique, range_max, _seed(seed, seed2))

    return build


def _set_operation(first: Tensor, second: Tensor, set_operation: str) -> Any:
    """For matrices, whose rows are the sets. The losses check their weights with it."""
    operations: dict[str, Function] = {
        "a-b": np.setdiff1d,
        "b-a": lambda a, b: np.setdiff1d(b, a),
        "union": np.union1d,
        "intersection": np.intersect1d,
    }
    combine = operations[set_operation]

    def rows(a: Any, b: Any) -> list[Any]:
        indices, values, shape = sequences._as_sparse([*map(combine, a, b)])
        return [indices, values.astype(a.dtype), shape]

    pair = [
        arranging.ensure_shape(typed("A set", x, Takes.INTEGERS), [None, None])
        for x in (first, second)
    ]
    types = [(dtypes.int64, [None, 2]), (first.dtype, [None]), (dtypes.int64, [2])]
    return on_the_host("DenseToDenseSetOperation", rows, pair, types, None).outputs


def _concat_offset(axis: Tensor, *shapes: Tensor) -> list[Any]:
    along = creation.one_hot(
        axis % creation.size(shapes[0]), creation.size(shapes[0]), dtype=shapes[0].dtype
    )
    return arranging.unstack(
        reductions.cumsum(arranging.stack(shapes) * along, exclusive=True), len(shapes)
    )


def _sparse_result(function: Function, has_more: bool = False) -> Function:
    """For a function of one sparse tensor that gives indices, and then a shape or values."""

    def build(indices: Any, values: Any, shape: Any, *others: Any) -> Any:
        result = function(SparseTensor(indices, values, shape), *others)
        return (
            [result[0].indices, result[0].values, result[1]]
            if has_more
            else [result.indices, result.values]
        )

    return build


def _sparse_reshape(indices: Tensor, shape: Tensor, new_shape: Tensor) -> list[Tensor]:
    result = sparse.sparse_reshape(SparseTensor(indices, indices[:, 0], shape), new_shape)
    return [result.indices, result.dense_shape]


def _decoded(decoded: list[SparseTensor], scores: Tensor) -> list[Tensor]:
    return [*(x.fetches()[i] for i in range(3) for x in decoded), scores]


def _parse_example(
    serialized: Tensor,
    names: Any,
    *rest: Tensor,
    Nsparse: int,
    Ndense: int,
    sparse_types: Any,
    Tdense: Any,
    dense_shapes: Any,
) -> Any:
    keys = [constant_value(each).decode() for each in rest[: Nsparse + Ndense]]
    features: dict[str, Any] = dict(
        zip(keys, map(examples.VarLenFeature, sparse_types), strict=False)
    )
    for key, dtype, shape, given in zip(
        keys[Nsparse:], Tdense, dense_shapes, rest[Nsparse + Ndense :], strict=True
    ):
        if (default := constant_value(given)) is None:
            raise NotImplementedError("a feature's default must be a constant")
        if shape.is_fully_defined():
            features[key] = examples.FixedLenFeature(
                shape, dtype, default if np.size(default) else None
            )
        else:
            features[key] = examples.FixedLenSequenceFeature(shape[1:], dtype, True, default)
    parsed = examples.parse_example(serialized, features)
    return [
        *(parsed[key].fetches()[i] for i in range(3) for key in keys[:Nsparse]),
        *map(parsed.get, keys[Nsparse:]),
    ]


def _summary(function: Function) -> Function:
    def build(
        tag: Tensor, x: Tensor, max_images: int | None = None, bad_color: object = None
    ) -> Any:
        with get_default_graph().scopes.override(summary_tag=constant_value(tag).decode()):
            return function(
                "summary", x, collections=(), **({"max_outputs": max_images} if max_images else {})
            )

    return build


def _tensor_array(
    size: Tensor,
    dtype: Any,
    element_shape: Any = None,
    dynamic_size: bool = False,
    clear_after_read: bool = True,
    identical_element_shapes: bool = False,
    tensor_array_name: str = "",
) -> list[Any]:
    array = TensorArray(dtype, size, dynamic_size, element_shape=element_shape)
    return [array, array.flow]


def _on_array(method: Function) -> Function:
    def build(
        array: TensorArray,
        *inputs: Tensor,
        element_shape: Any = None,
        element_shape_except0: Any = None,
    ) -> Any:
        if not isinstance(array, TensorArray):
            raise NotImplementedError("its TensorArray is one of a gradient")
        array.handle.shape = array.handle.shape.merge_with(element_shape)
        result = method(array.with_flow(inputs[-1]), *inputs[:-1])
        return getattr(result, "flow", result)

    return build


def _python_function(*inputs: Tensor, token: str) -> Any:
    if token.startswith(UNEXPORTED):
        raise NotImplementedError(
            f"it stands for {token.removeprefix(UNEXPORTED)}, which anygpu cannot export"
        )
    if not token.startswith(GRADIENTS):
        raise NotImplementedError("it calls a Python function of the script that made the graph")
    layout, given = json.loads(token.removeprefix(GRADIENTS)), iter(inputs)
    results, targets = ([next(given) for _ in layout[key]] for key in ("weighted", "sparse"))
    weights = [next(given) if is_weighted else None for is_weighted in layout["weighted"]]
    found = gradients(
        results, targets, weights, stop_gradients=list(given), unconnected_gradients="zero"
    )
    outputs = []
    for gradient, is_sparse in zip(found, layout["sparse"], strict=True):
        if is_sparse and isinstance(gradient, IndexedSlices):
            outputs += [gradient.values, gradient.indices]
        else:
            dense = convert_to_tensor(gradient)
            outputs += [dense, creation.range(creation.shape(dense)[0])] if is_sparse else [dense]
    return outputs


def _pad(x: Tensor, paddings: Tensor, value: Any = 0, mode: str = "CONSTANT") -> Tensor:
    return arranging.pad(x, paddings, mode, constant_values=value)


def _strided_slice(
    x: Tensor,
    begin: Any,
    end: Any,
    strides: Any,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Tensor:
    return slicing.strided_slice(
        x, begin, end, strides, begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    )


def _broadcast_gradient_args(first: Tensor, second: Tensor) -> list[Tensor]:
    def axes(own: list[int], other: list[int]) -> Any:
        padded = [1] * (len(other) - len(own)) + own
        return np.array([i for i, n in enumerate(padded) if n == 1 and own != other], int)

    return [
        apply("SummedAxes", axes, [], *pair, dtype=first.dtype, shape=[None])
        for pair in ((first, second), (second, first))
    ]


BUILDERS: dict[str, Function] = {
    **{kind: _function_for(kind) for kind in _ALIKE.split()},
    **import_layers.BUILDERS,
    **import_training.BUILDERS,
    **{
        kind: _reduction(getattr(reductions, f"reduce_{kind.lower()}"))
        for kind in ("Sum", "Prod", "Mean", "Max", "Min", "All", "Any")
    },
    **dict.fromkeys(["Identity", "RefIdentity", "Snapshot", "DeepCopy"], _identity),
    **dict.fromkeys(["Pad", "PadV2", "MirrorPad"], _pad),
    **dict.fromkeys(["Placeholder", "PlaceholderV2"], creation.placeholder),
    **dict.fromkeys(["PyFunc", "PyFuncStateless"], _python_function),
    "Const": _constant,
    "NoOp": control_flow.no_op,
    "PreventGradient": lambda x, message="": arranging.identity(x),
    "IdentityN": lambda *x: arranging.identity_n(x),
    "AddV2": elementwise.add,
    "AddN": lambda *x: elementwise.add_n(x),
    "Div": _divide,
    "Mod": elementwise.truncatemod,
    "Inv": elementwise.reciprocal,
    "Cast": _cast,
    "ClipByValue": elementwise.clip_by_value,
    "Bucketize": grouping._bucketize,
    "Range": lambda start, limit, delta: creation.range(start, limit, delta, start.dtype),
    "ShapeN": lambda *x, out_type=dtypes.int32: creation.shape_n(x, out_type),
    "BroadcastArgs": creation.broadcast_dynamic_shape,
    "BroadcastGradientArgs": _broadcast_gradient_args,
    "OneHot": lambda ids, depth, on, off, axis=-1: creation.one_hot(ids, depth, on, off, axis),
    "Squeeze": lambda x, squeeze_dims=None: arranging.squeeze(x, squeeze_dims),
    "Concat": lambda axis, *x: arranging.concat(x, axis),
    "ConcatV2": lambda *x: arranging.concat(x[:-1], x[-1]),
    "ConcatOffset": _concat_offset,
    "Pack": lambda *x, axis=0: arranging.stack(x, axis),
    "Unpack": arranging.unstack,
    "Split": lambda axis, x, num_split: arranging.split(x, num_split, axis),
    "SplitV": lambda x, sizes, axis, num_split: arranging.split(x, sizes, axis, num_split),
    "Slice": slicing.slice,
    "StridedSlice": _strided_slice,
    "StridedSliceGrad": import_training.of_shape(_strided_slice),
    "SpaceToBatchND": blocks.space_to_batch_nd,
    "BatchToSpaceND": blocks.batch_to_space_nd,
    "Gather": indexing.gather,
    "GatherV2": lambda x, ids, axis, batch_dims=0: indexing.gather(
        x, ids, axis=axis, batch_dims=batch_dims
    ),
    "Select": indexing.where,
    "SelectV2": indexing.where_v2,
    "ListDiff": lambda x, y, out_idx=dtypes.int32: grouping.setdiff1d(x, y, out_idx),
    **dict.fromkeys(
        ["DynamicStitch", "ParallelDynamicStitch"],
        lambda *x: grouping.dynamic_stitch(x[: len(x) // 2], x[len(x) // 2 :]),
    ),
    "DenseToDenseSetOperation": _set_operation,
    "SparseTensorDenseAdd": lambda *x: sparse_arithmetic.sparse_add(SparseTensor(*x[:3]), x[3]),
    "UniformCandidateSampler": _sampler(candidates.uniform_candidate_sampler),
    "LogUniformCandidateSampler": _sampler(candidates.log_uniform_candidate_sampler),
    "ComputeAccidentalHits": lambda labels, sampled, num_true, seed=0, seed2=0: (
        candidates.compute_accidental_hits(labels, sampled, num_true)
    ),
    "TopK": reductions.top_k,
    "TopKV2": reductions.top_k,
    "MatrixInverse": matrices.inv,
    "MatrixDeterminant": matrices.det,
    "MatrixSolve": matrices.solve,
    "MatrixTriangularSolve": matrices.triangular_solve,
    "Cholesky": matrices.cholesky,
    "Qr": matrices.qr,
    "Svd": matrices.svd,
    "SelfAdjointEigV2": lambda x, compute_v=True: matrices.eigh(x),
    "RandomStandardNormal": _draw(
        lambda shape, dtype, seed: random.normal(shape, dtype=dtype, seed=seed)
    ),
    "TruncatedNormal": _draw(
        lambda shape, dtype, seed: random.truncated_normal(shape, dtype=dtype, seed=seed)
    ),
    "RandomUniform": _draw(
        lambda shape, dtype, seed: random.uniform(shape, dtype=dtype, seed=seed)
    ),
    "RandomUniformInt": _draw(
        lambda shape, low, high, _, seed: random.uniform(shape, low, high, low.dtype, seed)
    ),
    "RandomShuffle": _draw(lambda x, _, seed: random.shuffle(x, seed)),
    "Multinomial": _draw(random.categorical),
    "RGBToHSV": image.rgb_to_hsv,
    "HSVToRGB": image.hsv_to_rgb,
    "AdjustContrastv2": image.adjust_contrast,
    "Assert": lambda condition, *data, summarize=3: assertions.Assert(condition, data, summarize),
    "CheckNumerics": assertions.check_numerics,
    "Print": lambda x, *data, message="", first_n=-1, summarize=3: host.Print(
        x, data, message, first_n, summarize
    ),
    "ScalarSummary": _summary(summaries.scalar),
    "HistogramSummary": _summary(summaries.histogram),
    "ImageSummary": _summary(summaries.image),
    "MergeSummary": lambda *x: summaries.merge(x),
    "StringJoin": lambda *x, separator="": strings.string_join(x, separator),
    "StringLower": lambda x: strings.lower(x),
    "StringUpper": lambda x: strings.upper(x),
    "StringLength": strings.length,
    "StaticRegexReplace": strings.regex_replace,
    "StaticRegexFullMatch": strings.regex_full_match,
    "StringSplit": lambda x, marks, skip_empty=True: strings.string_split(
        x, marks, skip_empty
    ).fetches(),
    "StringSplitV2": lambda x, mark, maxsplit=-1: strings.split(x, mark, maxsplit).fetches(),
    "ParseExample": _parse_example,
    "HashTableV2": lambda key_dtype, value_dtype, shared_name="", use_node_name_sharing=False: (
        lookup._new_table(key_dtype, value_dtype, shared_name)
    ),
    "InitializeTableV2": lookup._fill,
    "LookupTableImportV2": lookup._fill,
    "InitializeTableFromTextFileV2": lookup._fill_from_file,
    "LookupTableFindV2": lookup._find,
    "LookupTableSizeV2": lookup._size,
    "SparseToDense": sparse.sparse_to_dense,
    "SparseReshape": _sparse_reshape,
    "SparseReorder": _sparse_result(sparse.sparse_reorder),
    "SparseFillEmptyRows": _sparse_result(sparse.sparse_fill_empty_rows, has_more=True),
    "SparseTensorDenseMatMul": lambda *x, adjoint_a=False, adjoint_b=False: (
        sparse_arithmetic.sparse_tensor_dense_matmul(
            SparseTensor(*x[:3]), x[3], adjoint_a, adjoint_b
        )
    ),
    "CTCGreedyDecoder": lambda x, lengths, merge_repeated=False: _decoded(
        *sequences.ctc_greedy_decoder(x, lengths, merge_repeated)
    ),
    "CTCBeamSearchDecoder": lambda x, lengths, beam_width, top_paths, merge_repeated=True: _decoded(
        *sequences.ctc_beam_search_decoder(x, lengths, beam_width, top_paths, merge_repeated)
    ),
    "EditDistance": lambda *x, normalize=True: sequences.edit_distance(
        SparseTensor(*x[:3]), SparseTensor(*x[3:]), normalize
    ),
    "TensorArrayV3": _tensor_array,
    "TensorArrayWriteV3": _on_array(TensorArray.write),
    "TensorArrayScatterV3": _on_array(TensorArray.scatter),
    "TensorArrayReadV3": _on_array(TensorArray.read),
    "TensorArrayGatherV3": _on_array(TensorArray.gather),
    "TensorArrayConcatV3": _on_array(TensorArray.concat),
    "TensorArraySizeV3": _on_array(TensorArray.size),
}
