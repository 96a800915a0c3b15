#include "engine/formats/tflite/tflite_ops.h"

#include <algorithm>
#include <array>

namespace shapewright::convert {
namespace {

using List = std::vector<int64_t>;

/// Reads an op's options, by their slots in the schema of TensorFlow 2.19, into TensorFlow's attributes.
struct Options {
  void set(const char* name, SourceNode::Setting value) const { node.attributes[name] = std::move(value); }
  void flag(const char* name, int slot) const { set(name, table.int8(slot)); }
  void number(const char* name, int slot) const { set(name, table.int32(slot)); }
  void real(const char* name, int slot) const { set(name, table.real(slot)); }
  /// The schema has the width first.
  void plane(const char* name, int slot, int32_t fallback = 0) const {
    set(name, List{1, table.int32(slot + 1, fallback), table.int32(slot, fallback), 1});
  }
  void choice(const char* name, int slot, const std::vector<const char*>& names) const {
    const int64_t value = table.int8(slot);
    set(name, value >= 0 && value < std::ssize(names) ? names[value] : std::to_string(value));
  }
  void padding() const { choice("padding", 0, {"SAME", "VALID"}); }
  void activation(int slot) const {
    choice("activation", slot, {"", "Relu", "ReluN1To1", "Relu6", "Tanh", "SIGN_BIT"});
  }
  void window(int activation_slot) const {
    padding();
    plane("strides", 1);
    activation(activation_slot);
  }

  const FlatTable& table;
  SourceNode& node;
};

void activated(const Options& op) { op.activation(0); }
void block(const Options& op) { op.number("block_size", 0); }
void reduction(const Options& op) { op.flag("keep_dims", 0); }
void softmax(const Options& op) { op.real("beta", 0); }
void split(const Options& op) { op.number("num_split", 0); }
void one_hot(const Options& op) { op.number("axis", 0); }
void leaky(const Options& op) { op.real("alpha", 0); }
void gelu(const Options& op) { op.flag("approximate", 0); }
void mirror(const Options& op) { op.choice("mode", 0, {"REFLECT", "SYMMETRIC"}); }
void squeeze(const Options& op) { op.set("squeeze_dims", op.table.int32s(0).value_or(List{})); }

void reshape(const Options& op) {
  // Old files write a scalar's shape as [0].
  if (const auto shape = op.table.int32s(0)) op.set("new_shape", *shape == List{0} ? List{} : *shape);
}

void lookup(const Options& op) {
  std::ranges::reverse(op.node.inputs);
  op.set("axis", 0);
}

void pool(const Options& op) {
  op.window(5);
  op.plane("ksize", 3);
}

void convolution(const Options& op) {
  op.window(3);
  op.plane("dilations", 4, 1);
  op.set("filter_order", List{0, 3, 1, 2});
}

void depthwise(const Options& op) {
  op.window(4);
  op.number("depth_multiplier", 3);
  op.plane("dilations", 5, 1);
  op.set("filter_order", List{3, 0, 1, 2});
}

void transposed_convolution(const Options& op) {
  op.window(3);
  op.set("filter_order", List{3, 0, 1, 2});
}

void convolution_3d(const Options& op) {
  op.padding();
  op.set("strides", List{1, op.table.int32(1), op.table.int32(3), op.table.int32(2), 1});
  op.activation(4);
  op.set("dilations", List{1, op.table.int32(5, 1), op.table.int32(7, 1), op.table.int32(6, 1), 1});
}

void fully_connected(const Options& op) {
  op.activation(0);
  op.flag("weights_format", 1);
  op.flag("keep_num_dims", 2);
}

void concatenation(const Options& op) {
  op.number("axis", 0);
  op.activation(1);
}

void local_response(const Options& op) {
  op.number("depth_radius", 0);
  op.real("bias", 1);
  op.real("alpha", 2);
  op.real("beta", 3);
}

void bilinear(const Options& op) {
  op.flag("align_corners", 2);
  op.flag("half_pixel_centers", 3);
}

void nearest(const Options& op) {
  op.flag("align_corners", 0);
  op.flag("half_pixel_centers", 1);
}

void gather(const Options& op) {
  op.number("axis", 0);
  op.number("batch_dims", 1);
}

void strided_slice(const Options& op) {
  int slot = 0;
  for (const char* mask : {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"})
    op.number(mask, slot++);
  op.flag("offset", slot);
}

void pack(const Options& op) {
  op.number("num", 0);
  op.number("axis", 1);
}

void batch_product(const Options& op) {
  op.flag("adj_x", 0);
  op.flag("adj_y", 1);
}

void cumulative(const Options& op) {
  op.flag("exclusive", 0);
  op.flag("reverse", 1);
}

struct Builtin {
  std::string_view name;
  std::string_view op;
  void (*read)(const Options&) = nullptr;
};

// clang-format off
constexpr Builtin kBuiltins[] = {
    {"ADD", "AddV2", activated}, {"AVERAGE_POOL_2D", "AvgPool", pool},
    {"CONCATENATION", "ConcatV2", concatenation}, {"CONV_2D", "Conv2D", convolution},
    {"DEPTHWISE_CONV_2D", "DepthwiseConv2dNative", depthwise}, {"DEPTH_TO_SPACE", "DepthToSpace", block},
    {"DEQUANTIZE", "Cast"}, {"EMBEDDING_LOOKUP", "GatherV2", lookup}, {"FLOOR", "Floor"},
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
    {"RELU_0_TO_1", "Relu0To1"}, {"SIGN", "Sign"},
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
