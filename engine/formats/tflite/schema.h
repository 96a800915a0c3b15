// The numbers of TFLite's tables, fields and enums. Written by tools/schema/tflite.py.
#pragma once

#include <string_view>

// clang-format off
namespace shapewright::convert::schema {

namespace Model { enum { version = 0, operator_codes = 1, subgraphs = 2, description = 3, buffers = 4,
    metadata_buffer = 5, metadata = 6, signature_defs = 7, external_buffer_groups = 8, external_buffers = 9 };
    }
namespace SignatureDef { enum { inputs = 0, outputs = 1, signature_key = 2, subgraph_index = 4 }; }
namespace TensorMap { enum { name = 0, tensor_index = 1 }; }
namespace SubGraph { enum { tensors = 0, inputs = 1, outputs = 2, operators = 3, name = 4,
    debug_metadata_index = 5 }; }
namespace Tensor { enum { shape = 0, type = 1, buffer = 2, name = 3, quantization = 4, is_variable = 5,
    sparsity = 6, shape_signature = 7, has_rank = 8, variant_tensors = 9, external_buffer = 10 }; }
namespace Buffer { enum { data = 0, offset = 1, size = 2 }; }
namespace ExternalBuffer { enum { id = 0, group = 1, offset = 2, length = 3, packing = 4 }; }
namespace ExternalBufferGroup { enum { name = 0 }; }
namespace OperatorCode { enum { deprecated_builtin_code = 0, custom_code = 1, version = 2, builtin_code = 3 };
    }
namespace Operator { enum { opcode_index = 0, inputs = 1, outputs = 2, builtin_options_type = 3,
    builtin_options = 4, custom_options = 5, custom_options_format = 6, mutating_variable_inputs = 7,
    intermediates = 8, large_custom_options_offset = 9, large_custom_options_size = 10, builtin_options2type =
    11, builtin_options2 = 12, debug_metadata_index = 13 }; }
namespace QuantizationParameters { enum { min = 0, max = 1, scale = 2, zero_point = 3, details_type = 4,
    details = 5, quantized_dimension = 6 }; }
namespace BlockwiseQuantization { enum { scales = 0, zero_points = 1, block_size = 2, block_shape = 3 }; }
namespace SparsityParameters { enum { traversal_order = 0, block_map = 1, dim_metadata = 2 }; }
namespace DimensionMetadata { enum { format = 0, dense_size = 1, array_segments_type = 2, array_segments = 3,
    array_indices_type = 4, array_indices = 5 }; }
namespace Int32Vector { enum { values = 0 }; }
namespace VarHandleOptions { enum { container = 0, shared_name = 1 }; }
namespace FullyConnectedOptions { enum { fused_activation_function = 0, weights_format = 1, keep_num_dims = 2,
    asymmetric_quantize_inputs = 3, quantized_bias_type = 4, quant_spec = 5 }; }
enum class QuantizationDetails { none, custom_quantization, blockwise_quantization, multi_axis_quantization };
enum class DimensionType { dense, sparse_csr };
enum class SparseIndexVector { none, int32vector, uint16vector, uint8vector };

inline constexpr std::string_view kBuiltinOperator[] = {"ADD", "AVERAGE_POOL_2D", "CONCATENATION", "CONV_2D",
    "DEPTHWISE_CONV_2D", "DEPTH_TO_SPACE", "DEQUANTIZE", "EMBEDDING_LOOKUP", "FLOOR", "FULLY_CONNECTED",
    "HASHTABLE_LOOKUP", "L2_NORMALIZATION", "L2_POOL_2D", "LOCAL_RESPONSE_NORMALIZATION", "LOGISTIC",
    "LSH_PROJECTION", "LSTM", "MAX_POOL_2D", "MUL", "RELU", "RELU_N1_TO_1", "RELU6", "RESHAPE",
    "RESIZE_BILINEAR", "RNN", "SOFTMAX", "SPACE_TO_DEPTH", "SVDF", "TANH", "CONCAT_EMBEDDINGS", "SKIP_GRAM",
    "CALL", "CUSTOM", "EMBEDDING_LOOKUP_SPARSE", "PAD", "UNIDIRECTIONAL_SEQUENCE_RNN", "GATHER",
    "BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND", "TRANSPOSE", "MEAN", "SUB", "DIV", "SQUEEZE",
    "UNIDIRECTIONAL_SEQUENCE_LSTM", "STRIDED_SLICE", "BIDIRECTIONAL_SEQUENCE_RNN", "EXP", "TOPK_V2", "SPLIT",
    "LOG_SOFTMAX", "DELEGATE", "BIDIRECTIONAL_SEQUENCE_LSTM", "CAST", "PRELU", "MAXIMUM", "ARG_MAX",
    "MINIMUM", "LESS", "NEG", "PADV2", "GREATER", "GREATER_EQUAL", "LESS_EQUAL", "SELECT", "SLICE", "SIN",
    "TRANSPOSE_CONV", "SPARSE_TO_DENSE", "TILE", "EXPAND_DIMS", "EQUAL", "NOT_EQUAL", "LOG", "SUM", "SQRT",
    "RSQRT", "SHAPE", "POW", "ARG_MIN", "FAKE_QUANT", "REDUCE_PROD", "REDUCE_MAX", "PACK", "LOGICAL_OR",
    "ONE_HOT", "LOGICAL_AND", "LOGICAL_NOT", "UNPACK", "REDUCE_MIN", "FLOOR_DIV", "REDUCE_ANY", "SQUARE",
    "ZEROS_LIKE", "FILL", "FLOOR_MOD", "RANGE", "RESIZE_NEAREST_NEIGHBOR", "LEAKY_RELU", "SQUARED_DIFFERENCE",
    "MIRROR_PAD", "ABS", "SPLIT_V", "UNIQUE", "CEIL", "REVERSE_V2", "ADD_N", "GATHER_ND", "COS", "WHERE",
    "RANK", "ELU", "REVERSE_SEQUENCE", "MATRIX_DIAG", "QUANTIZE", "MATRIX_SET_DIAG", "ROUND", "HARD_SWISH",
    "IF", "WHILE", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "SCATTER_ND", "SELECT_V2", "DENSIFY",
    "SEGMENT_SUM", "BATCH_MATMUL", "PLACEHOLDER_FOR_GREATER_OP_CODES", "CUMSUM", "CALL_ONCE", "BROADCAST_TO",
    "RFFT2D", "CONV_3D", "IMAG", "REAL", "COMPLEX_ABS", "HASHTABLE", "HASHTABLE_FIND", "HASHTABLE_IMPORT",
    "HASHTABLE_SIZE", "REDUCE_ALL", "CONV_3D_TRANSPOSE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE",
    "BROADCAST_ARGS", "RANDOM_STANDARD_NORMAL", "BUCKETIZE", "RANDOM_UNIFORM", "MULTINOMIAL", "GELU",
    "DYNAMIC_UPDATE_SLICE", "RELU_0_TO_1", "UNSORTED_SEGMENT_PROD", "UNSORTED_SEGMENT_MAX",
    "UNSORTED_SEGMENT_SUM", "ATAN2", "UNSORTED_SEGMENT_MIN", "SIGN", "BITCAST", "BITWISE_XOR", "RIGHT_SHIFT",
    "STABLEHLO_LOGISTIC", "STABLEHLO_ADD", "STABLEHLO_DIVIDE", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM",
    "STABLEHLO_RESHAPE", "STABLEHLO_CLAMP", "STABLEHLO_CONCATENATE", "STABLEHLO_BROADCAST_IN_DIM",
    "STABLEHLO_CONVOLUTION", "STABLEHLO_SLICE", "STABLEHLO_CUSTOM_CALL", "STABLEHLO_REDUCE", "STABLEHLO_ABS",
    "STABLEHLO_AND", "STABLEHLO_COSINE", "STABLEHLO_EXPONENTIAL", "STABLEHLO_FLOOR", "STABLEHLO_LOG",
    "STABLEHLO_MINIMUM", "STABLEHLO_NEGATE", "STABLEHLO_OR", "STABLEHLO_POWER", "STABLEHLO_REMAINDER",
    "STABLEHLO_RSQRT", "STABLEHLO_SELECT", "STABLEHLO_SUBTRACT", "STABLEHLO_TANH", "STABLEHLO_SCATTER",
    "STABLEHLO_COMPARE", "STABLEHLO_CONVERT", "STABLEHLO_DYNAMIC_SLICE", "STABLEHLO_DYNAMIC_UPDATE_SLICE",
    "STABLEHLO_PAD", "STABLEHLO_IOTA", "STABLEHLO_DOT_GENERAL", "STABLEHLO_REDUCE_WINDOW", "STABLEHLO_SORT",
    "STABLEHLO_WHILE", "STABLEHLO_GATHER", "STABLEHLO_TRANSPOSE", "DILATE", "STABLEHLO_RNG_BIT_GENERATOR",
    "REDUCE_WINDOW", "STABLEHLO_COMPOSITE", "STABLEHLO_SHIFT_LEFT", "STABLEHLO_CBRT", "STABLEHLO_CASE"};

inline constexpr std::string_view kTensorType[] = {"FLOAT32", "FLOAT16", "INT32", "UINT8", "INT64", "STRING",
    "BOOL", "INT16", "COMPLEX64", "INT8", "FLOAT64", "COMPLEX128", "UINT64", "RESOURCE", "VARIANT", "UINT32",
    "UINT16", "INT4", "BFLOAT16", "INT2", "UINT4", "FLOAT8_E4M3FN", "FLOAT8_E5M2"};

inline constexpr std::string_view kActivationFunctionType[] = {"NONE", "RELU", "RELU_N1_TO_1", "RELU6",
    "TANH", "SIGN_BIT"};

inline constexpr std::string_view kPadding[] = {"SAME", "VALID"};

inline constexpr std::string_view kMirrorPadMode[] = {"REFLECT", "SYMMETRIC"};

inline constexpr std::string_view kBuiltinOptions[] = {"NONE", "Conv2DOptions", "DepthwiseConv2DOptions",
    "ConcatEmbeddingsOptions", "LSHProjectionOptions", "Pool2DOptions", "SVDFOptions", "RNNOptions",
    "FullyConnectedOptions", "SoftmaxOptions", "ConcatenationOptions", "AddOptions", "L2NormOptions",
    "LocalResponseNormalizationOptions", "LSTMOptions", "ResizeBilinearOptions", "CallOptions",
    "ReshapeOptions", "SkipGramOptions", "SpaceToDepthOptions", "EmbeddingLookupSparseOptions", "MulOptions",
    "PadOptions", "GatherOptions", "BatchToSpaceNDOptions", "SpaceToBatchNDOptions", "TransposeOptions",
    "ReducerOptions", "SubOptions", "DivOptions", "SqueezeOptions", "SequenceRNNOptions",
    "StridedSliceOptions", "ExpOptions", "TopKV2Options", "SplitOptions", "LogSoftmaxOptions", "CastOptions",
    "DequantizeOptions", "MaximumMinimumOptions", "ArgMaxOptions", "LessOptions", "NegOptions",
    "PadV2Options", "GreaterOptions", "GreaterEqualOptions", "LessEqualOptions", "SelectOptions",
    "SliceOptions", "TransposeConvOptions", "SparseToDenseOptions", "TileOptions", "ExpandDimsOptions",
    "EqualOptions", "NotEqualOptions", "ShapeOptions", "PowOptions", "ArgMinOptions", "FakeQuantOptions",
    "PackOptions", "LogicalOrOptions", "OneHotOptions", "LogicalAndOptions", "LogicalNotOptions",
    "UnpackOptions", "FloorDivOptions", "SquareOptions", "ZerosLikeOptions", "FillOptions",
    "BidirectionalSequenceLSTMOptions", "BidirectionalSequenceRNNOptions",
    "UnidirectionalSequenceLSTMOptions", "FloorModOptions", "RangeOptions", "ResizeNearestNeighborOptions",
    "LeakyReluOptions", "SquaredDifferenceOptions", "MirrorPadOptions", "AbsOptions", "SplitVOptions",
    "UniqueOptions", "ReverseV2Options", "AddNOptions", "GatherNdOptions", "CosOptions", "WhereOptions",
    "RankOptions", "ReverseSequenceOptions", "MatrixDiagOptions", "QuantizeOptions", "MatrixSetDiagOptions",
    "HardSwishOptions", "IfOptions", "WhileOptions", "DepthToSpaceOptions", "NonMaxSuppressionV4Options",
    "NonMaxSuppressionV5Options", "ScatterNdOptions", "SelectV2Options", "DensifyOptions",
    "SegmentSumOptions", "BatchMatMulOptions", "CumsumOptions", "CallOnceOptions", "BroadcastToOptions",
    "Rfft2dOptions", "Conv3DOptions", "HashtableOptions", "HashtableFindOptions", "HashtableImportOptions",
    "HashtableSizeOptions", "VarHandleOptions", "ReadVariableOptions", "AssignVariableOptions",
    "RandomOptions", "BucketizeOptions", "GeluOptions", "DynamicUpdateSliceOptions",
    "UnsortedSegmentProdOptions", "UnsortedSegmentMaxOptions", "UnsortedSegmentMinOptions",
    "UnsortedSegmentSumOptions", "ATan2Options", "SignOptions", "BitcastOptions", "BitwiseXorOptions",
    "RightShiftOptions"};

inline constexpr std::string_view kBuiltinOptions2[] = {"NONE", "StablehloConcatenateOptions",
    "StablehloBroadcastInDimOptions", "StablehloSliceOptions", "StablehloConvolutionOptions",
    "StablehloCustomCallOptions", "StablehloReduceOptions", "StablehloScatterOptions",
    "StablehloCompareOptions", "StablehloDynamicSliceOptions", "StablehloPadOptions", "StablehloIotaOptions",
    "StablehloDotGeneralOptions", "StablehloReduceWindowOptions", "StablehloSortOptions",
    "StablehloWhileOptions", "StablehloGatherOptions", "StablehloTransposeOptions", "DilateOptions",
    "StablehloRngBitGeneratorOptions", "ReduceWindowOptions", "StableHLOCompositeOptions",
    "StablehloShiftLeftOptions", "StablehloCaseOptions"};

struct Option {
  enum Kind { int8, int32, real, int32s, reals };
  std::string_view table;
  std::string_view name;
  int slot;
  Kind kind;
  int fallback;
};

inline constexpr Option kOptions[] = {
    {"Conv2DOptions", "padding", 0, Option::int8, 0},
    {"Conv2DOptions", "stride_w", 1, Option::int32, 0},
    {"Conv2DOptions", "stride_h", 2, Option::int32, 0},
    {"Conv2DOptions", "fused_activation_function", 3, Option::int8, 0},
    {"Conv2DOptions", "dilation_wfactor", 4, Option::int32, 1},
    {"Conv2DOptions", "dilation_hfactor", 5, Option::int32, 1},
    {"Conv2DOptions", "quantized_bias_type", 6, Option::int8, 0},
    {"DepthwiseConv2DOptions", "padding", 0, Option::int8, 0},
    {"DepthwiseConv2DOptions", "stride_w", 1, Option::int32, 0},
    {"DepthwiseConv2DOptions", "stride_h", 2, Option::int32, 0},
    {"DepthwiseConv2DOptions", "depth_multiplier", 3, Option::int32, 0},
    {"DepthwiseConv2DOptions", "fused_activation_function", 4, Option::int8, 0},
    {"DepthwiseConv2DOptions", "dilation_wfactor", 5, Option::int32, 1},
    {"DepthwiseConv2DOptions", "dilation_hfactor", 6, Option::int32, 1},
    {"ConcatEmbeddingsOptions", "num_channels", 0, Option::int32, 0},
    {"ConcatEmbeddingsOptions", "num_columns_per_channel", 1, Option::int32s, 0},
    {"ConcatEmbeddingsOptions", "embedding_dim_per_channel", 2, Option::int32s, 0},
    {"LSHProjectionOptions", "type", 0, Option::int8, 0},
    {"Pool2DOptions", "padding", 0, Option::int8, 0},
    {"Pool2DOptions", "stride_w", 1, Option::int32, 0},
    {"Pool2DOptions", "stride_h", 2, Option::int32, 0},
    {"Pool2DOptions", "filter_width", 3, Option::int32, 0},
    {"Pool2DOptions", "filter_height", 4, Option::int32, 0},
    {"Pool2DOptions", "fused_activation_function", 5, Option::int8, 0},
    {"SVDFOptions", "rank", 0, Option::int32, 0},
    {"SVDFOptions", "fused_activation_function", 1, Option::int8, 0},
    {"SVDFOptions", "asymmetric_quantize_inputs", 2, Option::int8, 0},
    {"RNNOptions", "fused_activation_function", 0, Option::int8, 0},
    {"RNNOptions", "asymmetric_quantize_inputs", 1, Option::int8, 0},
    {"FullyConnectedOptions", "fused_activation_function", 0, Option::int8, 0},
    {"FullyConnectedOptions", "weights_format", 1, Option::int8, 0},
    {"FullyConnectedOptions", "keep_num_dims", 2, Option::int8, 0},
    {"FullyConnectedOptions", "asymmetric_quantize_inputs", 3, Option::int8, 0},
    {"FullyConnectedOptions", "quantized_bias_type", 4, Option::int8, 0},
    {"SoftmaxOptions", "beta", 0, Option::real, 0},
    {"ConcatenationOptions", "axis", 0, Option::int32, 0},
    {"ConcatenationOptions", "fused_activation_function", 1, Option::int8, 0},
    {"AddOptions", "fused_activation_function", 0, Option::int8, 0},
    {"AddOptions", "pot_scale_int16", 1, Option::int8, 1},
    {"L2NormOptions", "fused_activation_function", 0, Option::int8, 0},
    {"LocalResponseNormalizationOptions", "radius", 0, Option::int32, 0},
    {"LocalResponseNormalizationOptions", "bias", 1, Option::real, 0},
    {"LocalResponseNormalizationOptions", "alpha", 2, Option::real, 0},
    {"LocalResponseNormalizationOptions", "beta", 3, Option::real, 0},
    {"LSTMOptions", "fused_activation_function", 0, Option::int8, 0},
    {"LSTMOptions", "cell_clip", 1, Option::real, 0},
    {"LSTMOptions", "proj_clip", 2, Option::real, 0},
    {"LSTMOptions", "kernel_type", 3, Option::int8, 0},
    {"LSTMOptions", "asymmetric_quantize_inputs", 4, Option::int8, 0},
    {"ResizeBilinearOptions", "align_corners", 2, Option::int8, 0},
    {"ResizeBilinearOptions", "half_pixel_centers", 3, Option::int8, 0},
    {"ReshapeOptions", "new_shape", 0, Option::int32s, 0},
    {"SkipGramOptions", "ngram_size", 0, Option::int32, 0},
    {"SkipGramOptions", "max_skip_size", 1, Option::int32, 0},
    {"SkipGramOptions", "include_all_ngrams", 2, Option::int8, 0},
    {"SpaceToDepthOptions", "block_size", 0, Option::int32, 0},
    {"EmbeddingLookupSparseOptions", "combiner", 0, Option::int8, 0},
    {"MulOptions", "fused_activation_function", 0, Option::int8, 0},
    {"GatherOptions", "axis", 0, Option::int32, 0},
    {"GatherOptions", "batch_dims", 1, Option::int32, 0},
    {"ReducerOptions", "keep_dims", 0, Option::int8, 0},
    {"SubOptions", "fused_activation_function", 0, Option::int8, 0},
    {"SubOptions", "pot_scale_int16", 1, Option::int8, 1},
    {"DivOptions", "fused_activation_function", 0, Option::int8, 0},
    {"SqueezeOptions", "squeeze_dims", 0, Option::int32s, 0},
    {"SequenceRNNOptions", "time_major", 0, Option::int8, 0},
    {"SequenceRNNOptions", "fused_activation_function", 1, Option::int8, 0},
    {"SequenceRNNOptions", "asymmetric_quantize_inputs", 2, Option::int8, 0},
    {"StridedSliceOptions", "begin_mask", 0, Option::int32, 0},
    {"StridedSliceOptions", "end_mask", 1, Option::int32, 0},
    {"StridedSliceOptions", "ellipsis_mask", 2, Option::int32, 0},
    {"StridedSliceOptions", "new_axis_mask", 3, Option::int32, 0},
    {"StridedSliceOptions", "shrink_axis_mask", 4, Option::int32, 0},
    {"StridedSliceOptions", "offset", 5, Option::int8, 0},
    {"SplitOptions", "num_splits", 0, Option::int32, 0},
    {"CastOptions", "in_data_type", 0, Option::int8, 0},
    {"CastOptions", "out_data_type", 1, Option::int8, 0},
    {"ArgMaxOptions", "output_type", 0, Option::int8, 0},
    {"TransposeConvOptions", "padding", 0, Option::int8, 0},
    {"TransposeConvOptions", "stride_w", 1, Option::int32, 0},
    {"TransposeConvOptions", "stride_h", 2, Option::int32, 0},
    {"TransposeConvOptions", "fused_activation_function", 3, Option::int8, 0},
    {"TransposeConvOptions", "quantized_bias_type", 4, Option::int8, 0},
    {"SparseToDenseOptions", "validate_indices", 0, Option::int8, 0},
    {"ShapeOptions", "out_type", 0, Option::int8, 0},
    {"ArgMinOptions", "output_type", 0, Option::int8, 0},
    {"FakeQuantOptions", "min", 0, Option::real, 0},
    {"FakeQuantOptions", "max", 1, Option::real, 0},
    {"FakeQuantOptions", "num_bits", 2, Option::int32, 0},
    {"FakeQuantOptions", "narrow_range", 3, Option::int8, 0},
    {"PackOptions", "values_count", 0, Option::int32, 0},
    {"PackOptions", "axis", 1, Option::int32, 0},
    {"OneHotOptions", "axis", 0, Option::int32, 0},
    {"UnpackOptions", "num", 0, Option::int32, 0},
    {"UnpackOptions", "axis", 1, Option::int32, 0},
    {"BidirectionalSequenceLSTMOptions", "fused_activation_function", 0, Option::int8, 0},
    {"BidirectionalSequenceLSTMOptions", "cell_clip", 1, Option::real, 0},
    {"BidirectionalSequenceLSTMOptions", "proj_clip", 2, Option::real, 0},
    {"BidirectionalSequenceLSTMOptions", "merge_outputs", 3, Option::int8, 0},
    {"BidirectionalSequenceLSTMOptions", "time_major", 4, Option::int8, 1},
    {"BidirectionalSequenceLSTMOptions", "asymmetric_quantize_inputs", 5, Option::int8, 0},
    {"BidirectionalSequenceRNNOptions", "time_major", 0, Option::int8, 0},
    {"BidirectionalSequenceRNNOptions", "fused_activation_function", 1, Option::int8, 0},
    {"BidirectionalSequenceRNNOptions", "merge_outputs", 2, Option::int8, 0},
    {"BidirectionalSequenceRNNOptions", "asymmetric_quantize_inputs", 3, Option::int8, 0},
    {"UnidirectionalSequenceLSTMOptions", "fused_activation_function", 0, Option::int8, 0},
    {"UnidirectionalSequenceLSTMOptions", "cell_clip", 1, Option::real, 0},
    {"UnidirectionalSequenceLSTMOptions", "proj_clip", 2, Option::real, 0},
    {"UnidirectionalSequenceLSTMOptions", "time_major", 3, Option::int8, 0},
    {"UnidirectionalSequenceLSTMOptions", "asymmetric_quantize_inputs", 4, Option::int8, 0},
    {"UnidirectionalSequenceLSTMOptions", "diagonal_recurrent_tensors", 5, Option::int8, 0},
    {"ResizeNearestNeighborOptions", "align_corners", 0, Option::int8, 0},
    {"ResizeNearestNeighborOptions", "half_pixel_centers", 1, Option::int8, 0},
    {"LeakyReluOptions", "alpha", 0, Option::real, 0},
    {"MirrorPadOptions", "mode", 0, Option::int8, 0},
    {"SplitVOptions", "num_splits", 0, Option::int32, 0},
    {"UniqueOptions", "idx_out_type", 0, Option::int8, 2},
    {"ReverseSequenceOptions", "seq_dim", 0, Option::int32, 0},
    {"ReverseSequenceOptions", "batch_dim", 1, Option::int32, 0},
    {"IfOptions", "then_subgraph_index", 0, Option::int32, 0},
    {"IfOptions", "else_subgraph_index", 1, Option::int32, 0},
    {"WhileOptions", "cond_subgraph_index", 0, Option::int32, 0},
    {"WhileOptions", "body_subgraph_index", 1, Option::int32, 0},
    {"DepthToSpaceOptions", "block_size", 0, Option::int32, 0},
    {"BatchMatMulOptions", "adj_x", 0, Option::int8, 0},
    {"BatchMatMulOptions", "adj_y", 1, Option::int8, 0},
    {"BatchMatMulOptions", "asymmetric_quantize_inputs", 2, Option::int8, 0},
    {"CumsumOptions", "exclusive", 0, Option::int8, 0},
    {"CumsumOptions", "reverse", 1, Option::int8, 0},
    {"CallOnceOptions", "init_subgraph_index", 0, Option::int32, 0},
    {"Conv3DOptions", "padding", 0, Option::int8, 0},
    {"Conv3DOptions", "stride_d", 1, Option::int32, 0},
    {"Conv3DOptions", "stride_w", 2, Option::int32, 0},
    {"Conv3DOptions", "stride_h", 3, Option::int32, 0},
    {"Conv3DOptions", "fused_activation_function", 4, Option::int8, 0},
    {"Conv3DOptions", "dilation_dfactor", 5, Option::int32, 1},
    {"Conv3DOptions", "dilation_wfactor", 6, Option::int32, 1},
    {"Conv3DOptions", "dilation_hfactor", 7, Option::int32, 1},
    {"HashtableOptions", "table_id", 0, Option::int32, 0},
    {"HashtableOptions", "key_dtype", 1, Option::int8, 0},
    {"HashtableOptions", "value_dtype", 2, Option::int8, 0},
    {"BucketizeOptions", "boundaries", 0, Option::reals, 0},
    {"GeluOptions", "approximate", 0, Option::int8, 0},
    {"StablehloCustomCallOptions", "has_side_effect", 1, Option::int8, 0},
    {"StablehloCustomCallOptions", "api_version", 3, Option::int32, 0},
    {"StablehloCustomCallOptions", "called_computations", 4, Option::int32s, 0},
    {"StablehloReduceOptions", "body_subgraph_index", 1, Option::int32, 0},
    {"StablehloScatterOptions", "indices_are_sorted", 0, Option::int8, 0},
    {"StablehloScatterOptions", "unique_indices", 5, Option::int8, 0},
    {"StablehloScatterOptions", "update_computation_subgraph_index", 6, Option::int32, 0},
    {"StablehloReduceWindowOptions", "body_subgraph_index", 5, Option::int32, 0},
    {"StablehloSortOptions", "is_stable", 1, Option::int8, 0},
    {"StablehloSortOptions", "comparator_subgraph_index", 2, Option::int32, 0},
    {"StablehloWhileOptions", "cond_subgraph_index", 0, Option::int32, 0},
    {"StablehloWhileOptions", "body_subgraph_index", 1, Option::int32, 0},
    {"StablehloGatherOptions", "indices_are_sorted", 5, Option::int8, 0},
    {"StablehloRngBitGeneratorOptions", "algorithm", 0, Option::int8, 0},
    {"ReduceWindowOptions", "reduce_function", 0, Option::int32, 0},
    {"StableHLOCompositeOptions", "decomposition_subgraph_index", 1, Option::int32, 0},
    {"StableHLOCompositeOptions", "composite_attributes_format", 3, Option::int8, 0},
    {"StableHLOCompositeOptions", "version", 4, Option::int32, 0},
    {"StablehloCaseOptions", "branch_subgraph_indices", 0, Option::int32s, 0},
};

}  // namespace shapewright::convert::schema
// clang-format on
