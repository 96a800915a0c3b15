#include "engine/formats/tflite/tflite_ops.h"

#include <algorithm>
#include <array>

namespace shapewright::convert {
namespace {

using List = std::vector<int64_t>;

/// Reads an op's options into TensorFlow's attributes, in the order of their slots in the schema of
/// TensorFlow 2.19.
struct Options {
  Options& set(const char* name, SourceNode::Setting value) {
    node.attributes[name] = std::move(value);
    return *this;
  }
  Options& flag(const char* name) { return set(name, table.int8(slot++)); }
  Options& number(const char* name) { return set(name, table.int32(slot++)); }
  Options& real(const char* name) { return set(name, table.real(slot++)); }
  /// One number for each of 2 or 3 spatial axes. The schema has the width before the height.
  Options& spatial(const char* name, size_t axes, int32_t fallback = 0) {
    List sizes(axes + 2, 1);
    for (size_t axis = 1; axis <= axes; ++axis) sizes[axis] = table.int32(slot++, fallback);
    std::swap(sizes[axes - 1], sizes[axes]);
    return set(name, sizes);
  }
  Options& choice(const char* name, const std::vector<const char*>& names) {
    const int64_t value = table.int8(slot++);
    return set(name, value >= 0 && value < std::ssize(names) ? names[value] : std::to_string(value));
  }
  Options& activation() {
    return choice("activation", {"", "Relu", "ReluN1To1", "Relu6", "Tanh", "SIGN_BIT"});
  }
  Options& window(size_t axes = 2) { return choice("padding", {"SAME", "VALID"}).spatial("strides", axes); }

  const FlatTable& table;
  SourceNode& node;
  int slot = 0;
};

void activated(Options op) { op.activation(); }
void block(Options op) { op.number("block_size"); }
void reduction(Options op) { op.flag("keep_dims"); }
void softmax(Options op) { op.real("beta"); }
void split(Options op) { op.number("num_split"); }
void one_hot(Options op) { op.number("axis"); }
void leaky(Options op) { op.real("alpha"); }
void gelu(Options op) { op.flag("approximate"); }
void mirror(Options op) { op.choice("mode", {"REFLECT", "SYMMETRIC"}); }
void squeeze(Options op) { op.set("squeeze_dims", op.table.int32s(0).value_or(List{})); }
void pool(Options op) { op.window().spatial("ksize", 2).activation(); }
void transposed_convolution(Options op) { op.window().activation().set("filter_order", List{3, 0, 1, 2}); }
void convolution_3d(Options op) { op.window(3).activation().spatial("dilations", 3, 1); }
void fully_connected(Options op) { op.activation().flag("weights_format").flag("keep_num_dims"); }
void concatenation(Options op) { op.number("axis").activation(); }
void local_response(Options op) { op.number("depth_radius").real("bias").real("alpha").real("beta"); }
void nearest(Options op) { op.flag("align_corners").flag("half_pixel_centers"); }
void bilinear(Options op) { nearest({op.table, op.node, 2}); }  // the first two slots are no longer used
void gather(Options op) { op.number("axis").number("batch_dims"); }
void pack(Options op) { op.number("num").number("axis"); }
void batch_product(Options op) { op.flag("adj_x").flag("adj_y"); }
void cumulative(Options op) { op.flag("exclusive").flag("reverse"); }

void reshape(Options op) {
  // Old files write a scalar's shape as [0].
  if (const auto shape = op.table.int32s(0)) op.set("new_shape", *shape == List{0} ? List{} : *shape);
}

void lookup(Options op) {
  std::ranges::reverse(op.node.inputs);
  op.set("axis", 0);
}

void convolution(Options op) {
  op.window().activation().spatial("dilations", 2, 1);
  op.set("filter_order", List{0, 3, 1, 2});
}

void depthwise(Options op) {
  op.window().number("depth_multiplier").activation().spatial("dilations", 2, 1);
  op.set("filter_order", List{3, 0, 1, 2});
}

void strided_slice(Options op) {
  for (const char* mask : {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"})
    op.number(mask);
  op.flag("offset");
}

struct Builtin {
  std::string_view name;
  std::string_view op;
  void (*read)(Options) = nullptr;
};

// clang-format off
constexpr Builtin kBuiltins[] = {
    {"ADD", "AddV2", activated}, {"AVERAGE_POOL_2D", "AvgPool", pool},
    {"CONCATENATION", "ConcatV2", concatenation}, {"CONV_2D", "Conv2D", convolution},
    {"DEPTHWISE_CONV_2D", "DepthwiseConv2dNative", depthwise}, {"DEPTH_TO_SPACE", "DepthToSpace", block},
    {"DEQUANTIZE", "Dequantize"}, {"EMBEDDING_LOOKUP", "GatherV2", lookup}, {"FLOOR", "Floor"},
    {"FULLY_CONNECTED", "FullyConnected", fully_connected},
    {"L2_NORMALIZATION", "L2Normalization", activated},
    {"LOCAL_RESPONSE_NORMALIZATION", "LRN", local_response}, {"LOGISTIC", "Sigmoid"},
    {"MAX_POOL_2D", "MaxPool", pool}, {"MUL", "Mul", activated}, {"RELU", "Relu"},
    {"RELU_N1_TO_1", "ReluN1To1"}, {"RELU6", "Relu6"}, {"RESHAPE", "Reshape", reshape},
    {"RESIZE_BILINEAR", "ResizeBilinear", bilinear}, {"SOFTMAX", "Softmax", softmax},
    {"SPACE_TO_DEPTH", "SpaceToDepth", block}, {"TANH", "Tanh"}, {"PAD", "Pad"},
    {"GATHER", "GatherV2", gather}, {"BATCH_TO_SPACE_ND", "BatchToSpaceND"},
    {"SPACE_TO_BATCH_ND", "SpaceToBatchND"}, {"TRANSPOSE", "Transpose"}, {"MEAN", "Mean", reduction},
    {"SUB", "Sub", activated}, {"DIV", "Div", activated}, {"SQUEEZE", "Squeeze", squeeze},
    {"STRIDED_SLICE", "StridedSlice", strided_slice}, {"EXP", "Exp"}, {"TOPK_V2", "TopKV2"},
    {"SPLIT", "Split", split}, {"LOG_SOFTMAX", "LogSoftmax"}, {"CAST", "Cast"}, {"PRELU", "PRelu"},
    {"MAXIMUM", "Maximum"}, {"ARG_MAX", "ArgMax"}, {"MINIMUM", "Minimum"}, {"LESS", "Less"}, {"NEG", "Neg"},
    {"PADV2", "PadV2"}, {"GREATER", "Greater"}, {"GREATER_EQUAL", "GreaterEqual"},
    {"LESS_EQUAL", "LessEqual"}, {"SELECT", "Select"}, {"SLICE", "Slice"}, {"SIN", "Sin"},
    {"TRANSPOSE_CONV", "Conv2DBackpropInput", transposed_convolution}, {"TILE", "Tile"},
    {"EXPAND_DIMS", "ExpandDims"}, {"EQUAL", "Equal"}, {"NOT_EQUAL", "NotEqual"}, {"LOG", "Log"},
    {"SUM", "Sum", reduction}, {"SQRT", "Sqrt"}, {"RSQRT", "Rsqrt"}, {"SHAPE", "Shape"}, {"POW", "Pow"},
    {"ARG_MIN", "ArgMin"}, {"REDUCE_PROD", "Prod", reduction}, {"REDUCE_MAX", "Max", reduction},
    {"PACK", "Pack", pack}, {"LOGICAL_OR", "LogicalOr"}, {"ONE_HOT", "OneHot", one_hot},
    {"LOGICAL_AND", "LogicalAnd"}, {"LOGICAL_NOT", "LogicalNot"}, {"UNPACK", "Unpack", pack},
    {"REDUCE_MIN", "Min", reduction}, {"FLOOR_DIV", "FloorDiv"}, {"REDUCE_ANY", "Any", reduction},
    {"SQUARE", "Square"}, {"ZEROS_LIKE", "ZerosLike"}, {"FILL", "Fill"}, {"FLOOR_MOD", "FloorMod"},
    {"RANGE", "Range"}, {"RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", nearest},
    {"LEAKY_RELU", "LeakyRelu", leaky}, {"SQUARED_DIFFERENCE", "SquaredDifference"},
    {"MIRROR_PAD", "MirrorPad", mirror}, {"ABS", "Abs"}, {"SPLIT_V", "SplitV", split}, {"CEIL", "Ceil"},
    {"REVERSE_V2", "ReverseV2"}, {"ADD_N", "AddN"}, {"GATHER_ND", "GatherNd"}, {"COS", "Cos"},
    {"WHERE", "Where"}, {"RANK", "Rank"}, {"ELU", "Elu"}, {"ROUND", "Round"}, {"HARD_SWISH", "HardSwish"},
    {"SCATTER_ND", "ScatterNd"}, {"SELECT_V2", "SelectV2"}, {"BATCH_MATMUL", "BatchMatMulV2", batch_product},
    {"CUMSUM", "Cumsum", cumulative}, {"BROADCAST_TO", "BroadcastTo"}, {"CONV_3D", "Conv3D", convolution_3d},
    {"REDUCE_ALL", "All", reduction}, {"BROADCAST_ARGS", "BroadcastArgs"}, {"GELU", "Gelu", gelu},
    {"RELU_0_TO_1", "Relu0To1"}, {"SIGN", "Sign"}, {"QUANTIZE", "Quantize"},
};
// clang-format on

/// All builtin ops, in the order of their codes.
constexpr std::string_view kNames =
    "ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP "
    "FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION "
    "LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN "
    "SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD "
    "UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE "
    "UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX "
    "DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG PADV2 GREATER "
    "GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL "
    "NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR "
    "ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL "
    "FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE "
    "CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE "
    "MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND "
    "SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE "
    "BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT "
    "HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS "
    "RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1 "
    "UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN "
    "BITCAST BITWISE_XOR RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE STABLEHLO_MULTIPLY "
    "STABLEHLO_MAXIMUM STABLEHLO_RESHAPE STABLEHLO_CLAMP STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM "
    "STABLEHLO_CONVOLUTION STABLEHLO_SLICE STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS "
    "STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM "
    "STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER STABLEHLO_RSQRT STABLEHLO_SELECT "
    "STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE STABLEHLO_CONVERT "
    "STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA "
    "STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE STABLEHLO_GATHER "
    "STABLEHLO_TRANSPOSE DILATE STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW STABLEHLO_COMPOSITE "
    "STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT STABLEHLO_CASE ";

std::string name_of(int64_t code) {
  std::string_view rest = kNames;
  for (int64_t skipped = 0; skipped < code && !rest.empty(); ++skipped)
    rest.remove_prefix(rest.find(' ') + 1);
  if (code < 0 || rest.empty()) return "builtin op " + std::to_string(code);
  return std::string(rest.substr(0, rest.find(' ')));
}

}  // namespace

sw::ElementType tflite_element(int64_t type) {
  using enum sw::ElementType;
  constexpr std::array kTypes{float32, float16,   int32,  uint8,   int64,      unknown, boolean,
                              int16,   complex64, int8,   float64, complex128, uint64,  unknown,
                              unknown, uint32,    uint16, unknown, bfloat16};
  return type >= 0 && type < std::ssize(kTypes) ? kTypes[type] : unknown;
}

void describe_builtin(int64_t code, const FlatTable& options, SourceNode& node) {
  node.spelling = name_of(code);
  const auto* builtin = std::ranges::find(kBuiltins, node.spelling, &Builtin::name);
  if (builtin == std::end(kBuiltins)) return;
  node.op = builtin->op;
  if (builtin->read) builtin->read({options, node});
}

}  // namespace shapewright::convert
