"""The operations whose inputs and attributes are the same here as in TensorFlow.

A signature is `inputs > outputs ; attributes`. Each input and output is given by the attribute
that holds its type, or by a fixed type, or by _. T* is any number of inputs of one type, which the
attribute N counts, and T[] is any number of any types. The last input's entry serves further ones.
"""

from typing import NamedTuple

UNARY = """Abs Neg Sign Square Reciprocal Sqrt Rsqrt Exp Expm1 Log Log1p Sin Cos Tan Asin Acos
    Atan Sinh Cosh Tanh Asinh Acosh Atanh Erf Erfc Lgamma Digamma Sigmoid Floor Ceil Round Rint
    IsNan IsInf IsFinite Relu Relu6 Elu Selu Softplus Softsign"""
BINARY = """Add Sub Mul RealDiv DivNoNan FloorDiv FloorMod TruncateDiv TruncateMod Xlogy Xdivy
    Maximum Minimum SquaredDifference Equal NotEqual Less Greater LessEqual GreaterEqual Atan2
    Pow"""

_TABLE = {
    f"""{UNARY} {BINARY} Identity StopGradient Rank L2Loss Where InvertPermutation BroadcastArgs
    MatrixInverse MatrixDeterminant MatrixSolve Cholesky MatrixDiag MatrixDiagPart MatrixSetDiag
    Diag DiagPart SelfAdjointEigV2 RGBToHSV HSVToRGB AssignAdd AssignSub""": "T",
    (
        "LogicalNot LogicalAnd LogicalOr NoOp ReadFile StringStrip StringLower "
        "StringUpper RegexFullMatch"
    ): "_",
    "Cast": "SrcT > DstT",
    "AddN": "T*",
    "IdentityN": "T[]",
    "Assign": "T ; validate_shape",
    "ScatterUpdate ScatterAdd ScatterSub ScatterNdUpdate ScatterNdAdd ScatterNdSub": "T Tindices T",
    "TensorScatterUpdate TensorScatterAdd TensorScatterSub": "T Tindices T",
    "Shape Size": "T > out_type",
    "Reshape": "T Tshape",
    "Transpose": "T Tperm",
    "ExpandDims": "T Tdim",
    "ConcatV2": "T* Tidx",
    "Unpack": "T ; num axis",
    "Split": "int32 T",
    "SplitV": "T Tlen int32",
    "Tile": "T Tmultiples",
    "BroadcastTo ReverseV2 Sum Prod Mean Max Min": "T Tidx",
    "All Any": "_ Tidx",
    "Pad MirrorPad": "T Tpaddings",
    "PadV2": "T Tpaddings T",
    "ReverseSequence": "T Tlen ; seq_dim batch_dim",
    "Roll": "T Tshift Taxis",
    "DepthToSpace SpaceToDepth": "T ; block_size data_format",
    "SpaceToBatchND": "T Tblock_shape Tpaddings",
    "BatchToSpaceND": "T Tblock_shape Tcrops",
    "ExtractImagePatches": "T ; ksizes strides rates padding",
    "Slice StridedSlice": "T Index",
    "GatherV2": "Tparams Tindices Taxis",
    "GatherNd": "Tparams Tindices",
    "ScatterNd": "Tindices T Tindices",
    (
        "UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin"
    ): "T Tindices Tnumsegments",
    "Select SelectV2": "_ T",
    "Unique ListDiff": "T > _ out_idx",
    "DynamicPartition": "T int32 ; num_partitions",
    "MatrixBandPart": "T Tindex",
    "Qr Svd": "T ; full_matrices",
    "ArgMax ArgMin": "T Tidx > output_type",
    "Cumsum Cumprod": "T Tidx ; exclusive reverse",
    "TopKV2": "T int32",
    "InTopKV2": "float32 T",
    "Fill": "index_type T",
    "Range": "Tidx",
    "LinSpace": "T T Tidx",
    "OneHot": "TI int32 T",
    "RandomStandardNormal TruncatedNormal RandomUniform": "T > dtype",
    "RandomUniformInt": "T Tout",
    "Multinomial": "T int32 > output_dtype",
    "BiasAdd": "T ; data_format",
    "LRN": "T ; depth_radius bias alpha beta",
    "CheckNumerics": "T ; message",
    "Conv2DBackpropInput": "int32 T",
    "Conv3DBackpropInputV2": "Tshape T",
    "ResizeBilinear ResizeNearestNeighbor": "T int32",
    "SparseSoftmaxCrossEntropyWithLogits": "T Tlabels",
    "CropAndResize": "T float32 int32 ; method extrapolation_value",
    "NonMaxSuppressionV3": "T T int32 float32",
    "SparseToDense": "Tindices Tindices T",
    "SparseTensorDenseMatMul": "Tindices T int64 T",
    "CTCGreedyDecoder": "float32 int32 ; merge_repeated",
    "CTCBeamSearchDecoder": "float32 int32 ; beam_width top_paths merge_repeated",
    "EditDistance": "_ T _ _ T _ ; normalize",
    "Assert": "_ T[] ; summarize",
    "Print": "T U[]",
    "PyFunc": "Tin[]",
    "ScalarSummary HistogramSummary ImageSummary": "_ T",
    "MergeSummary": "_*",
    "DecodeRaw": "_ > out_type ; little_endian",
    "DecodePng": "_ > dtype ; channels",
    "DecodeJpeg": "_ ; channels ratio fancy_upscaling",
    "DecodeBmp": "_ ; channels",
    "StringJoin": "_* ; separator",
    "ReduceJoin": "_ int32 ; keep_dims separator",
    "AsString": "T ; precision scientific shortest width fill",
    "StringToNumber": "_ > out_type",
    "StringLength": "_ ; unit",
    "Substr": "_ T",
    "RegexReplace": "_ ; replace_global",
    "StringSplit": "_ ; skip_empty",
    "StringSplitV2": "_ ; maxsplit",
    "StringToHashBucketFast": "_ ; num_buckets",
    "HashTableV2": "_ ; key_dtype value_dtype shared_name",
    "InitializeTableV2": "_ Tkey Tval",
    "InitializeTableFromTextFileV2": "_ ; key_index value_index vocab_size delimiter",
    "LookupTableFindV2": "_ Tin Tout",
    "LookupTableSizeV2": "_",
}


class Signature(NamedTuple):
    inputs: list[str]
    outputs: list[str]
    attributes: list[str]

    @classmethod
    def parse(cls, text: str) -> "Signature":
        types, _, attributes = text.partition(";")
        inputs, _, outputs = types.partition(">")
        return cls(inputs.split(), outputs.split(), attributes.split())


SIGNATURES = {
    kind: Signature.parse(text) for kinds, text in _TABLE.items() for kind in kinds.split()
}
ONE_TYPE = Signature.parse("T")
