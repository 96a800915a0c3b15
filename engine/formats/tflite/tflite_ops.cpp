#include "engine/formats/tflite/tflite_ops.h"

#include <algorithm>

#include "engine/formats/tflite/schema.h"

namespace shapewright::convert {
namespace {

using List = std::vector<int64_t>;

std::string name_in(std::span<const std::string_view> names, int64_t number) {
  return number >= 0 && number < std::ssize(names) ? std::string(names[number]) : std::to_string(number);
}

/// As in LiteRT, options of another op's kind count as left out.
FlatTable options_of(const FlatTable& op, std::string_view kind) {
  using namespace schema::Operator;
  if (name_in(schema::kBuiltinOptions, op.int8(builtin_options_type) & 255) == kind)
    return op.table(builtin_options);
  if (name_in(schema::kBuiltinOptions2, op.int8(builtin_options2type) & 255) == kind)
    return op.table(builtin_options2);
  return {};
}

/// Each option becomes the attribute of its name.
void read_options(const FlatTable& op, std::string_view kind, SourceNode& node) {
  const FlatTable table = options_of(op, kind);
  for (const auto& [owner, name, slot, type, fallback] : schema::kOptions) {
    if (owner != kind) continue;
    const auto set = [&, key = name](SourceNode::Setting value) {
      node.attributes.emplace(key, std::move(value));
    };
    if (type == schema::Option::int8) set(table.int8(slot, static_cast<int8_t>(fallback)));
    if (type == schema::Option::int32) set(table.int32(slot, fallback));
    if (type == schema::Option::real) set(table.real(slot));
    if (type == schema::Option::reals) set(table.reals(slot));
    if (const auto list = type == schema::Option::int32s ? table.int32s(slot) : std::nullopt) set(*list);
  }
}

/// TensorFlow has one list for all axes of an image.
void gather_spatial(SourceNode& node, const char* name, std::initializer_list<const char*> options) {
  List sizes{1};
  for (const char* option : options) {
    if (const auto* size = node.attribute<int64_t>(option)) sizes.push_back(*size);
  }
  sizes.push_back(1);
  if (sizes.size() > 2) node.attributes[name] = sizes;
}

/// Most options are called as TensorFlow's attributes are. These are the others.
void respell_options(SourceNode& node) {
  constexpr std::string_view kActivations[] = {"", "Relu", "ReluN1To1", "Relu6", "Tanh", "SIGN_BIT"};
  static_assert(std::size(kActivations) == std::size(schema::kActivationFunctionType));
  const auto spell = [&](const char* option, const char* name, std::span<const std::string_view> words) {
    if (const auto* number = node.attribute<int64_t>(option)) node.attributes[name] = name_in(words, *number);
  };
  spell("fused_activation_function", "activation", kActivations);
  spell("padding", "padding", schema::kPadding);
  spell("mode", "mode", schema::kMirrorPadMode);
  gather_spatial(node, "strides", {"stride_d", "stride_h", "stride_w"});
  gather_spatial(node, "dilations", {"dilation_dfactor", "dilation_hfactor", "dilation_wfactor"});
  gather_spatial(node, "ksize", {"filter_height", "filter_width"});
  if (const auto* count = node.attribute<int64_t>("num_splits")) node.attributes["num_split"] = *count;
  if (const auto* radius = node.attribute<int64_t>("radius")) node.attributes["depth_radius"] = *radius;
  // Old files write a scalar's shape as [0].
  if (const auto* shape = node.attribute<List>("new_shape"); shape && *shape == List{0})
    node.attributes["new_shape"] = List{};
}

void outputs_first(SourceNode& node) { node.attributes["filter_order"] = List{0, 3, 1, 2}; }
void last_axis_first(SourceNode& node) { node.attributes["filter_order"] = List{3, 0, 1, 2}; }

void lookup(SourceNode& node) {
  std::ranges::reverse(node.inputs);
  node.attributes["axis"] = 0;
}

struct Builtin {
  std::string_view name;
  std::string_view op;
  /// The schema's table for them, without the ending "Options".
  std::string_view options = {};
  void (*adjust)(SourceNode&) = nullptr;
};

// clang-format off
constexpr Builtin kBuiltins[] = {
    {"STRIDED_SLICE", "StridedSlice", "StridedSlice"}, {"SLICE", "Slice"}, {"REVERSE_V2", "ReverseV2"},
    {"SPLIT", "Split", "Split"}, {"SPLIT_V", "SplitV", "SplitV"}, {"UNPACK", "Unpack", "Unpack"},
    {"GATHER", "GatherV2", "Gather"}, {"EMBEDDING_LOOKUP", "GatherV2", {}, lookup}, {"GATHER_ND", "GatherNd"},
    {"SCATTER_ND", "ScatterNd"}, {"TOPK_V2", "TopKV2"}, {"WHERE", "Where"}, {"ONE_HOT", "OneHot", "OneHot"},
    {"DYNAMIC_UPDATE_SLICE", "XlaDynamicUpdateSlice"}, {"SPARSE_TO_DENSE", "SparseToDense"},
    {"REVERSE_SEQUENCE", "ReverseSequence", "ReverseSequence"}, {"UNIQUE", "Unique"},
    {"MATRIX_DIAG", "MatrixDiag"}, {"MATRIX_SET_DIAG", "MatrixSetDiag"}, {"SEGMENT_SUM", "SegmentSum"},
    {"UNSORTED_SEGMENT_SUM", "UnsortedSegmentSum"}, {"UNSORTED_SEGMENT_PROD", "UnsortedSegmentProd"},
    {"UNSORTED_SEGMENT_MAX", "UnsortedSegmentMax"}, {"UNSORTED_SEGMENT_MIN", "UnsortedSegmentMin"},

    {"SHAPE", "Shape"}, {"RANK", "Rank"}, {"RANGE", "Range"}, {"FILL", "Fill"}, {"ZEROS_LIKE", "ZerosLike"},
    {"BROADCAST_ARGS", "BroadcastArgs"}, {"BROADCAST_TO", "BroadcastTo"}, {"RESHAPE", "Reshape", "Reshape"},
    {"SQUEEZE", "Squeeze", "Squeeze"}, {"EXPAND_DIMS", "ExpandDims"}, {"TRANSPOSE", "Transpose"},
    {"PACK", "Pack", "Pack"}, {"CONCATENATION", "ConcatV2", "Concatenation"}, {"TILE", "Tile"},
    {"PAD", "Pad"}, {"PADV2", "PadV2"}, {"MIRROR_PAD", "MirrorPad", "MirrorPad"},
    {"SPACE_TO_BATCH_ND", "SpaceToBatchND"}, {"BATCH_TO_SPACE_ND", "BatchToSpaceND"},
    {"SPACE_TO_DEPTH", "SpaceToDepth", "SpaceToDepth"}, {"DEPTH_TO_SPACE", "DepthToSpace", "DepthToSpace"},

    {"ADD", "AddV2", "Add"}, {"SUB", "Sub", "Sub"}, {"MUL", "Mul", "Mul"}, {"DIV", "Div", "Div"},
    {"ADD_N", "AddN"}, {"FLOOR_DIV", "FloorDiv"}, {"FLOOR_MOD", "FloorMod"}, {"POW", "Pow"},
    {"MAXIMUM", "Maximum"}, {"MINIMUM", "Minimum"}, {"SQUARED_DIFFERENCE", "SquaredDifference"},
    {"SQUARE", "Square"}, {"ABS", "Abs"}, {"NEG", "Neg"}, {"SIGN", "Sign"}, {"FLOOR", "Floor"},
    {"CEIL", "Ceil"}, {"ROUND", "Round"}, {"SQRT", "Sqrt"}, {"RSQRT", "Rsqrt"}, {"EXP", "Exp"}, {"LOG", "Log"},
    {"SIN", "Sin"}, {"COS", "Cos"}, {"ATAN2", "Atan2"}, {"BITWISE_XOR", "BitwiseXor"},
    {"RIGHT_SHIFT", "RightShift"}, {"BUCKETIZE", "Bucketize", "Bucketize"}, {"CAST", "Cast"},
    {"QUANTIZE", "Quantize"}, {"DEQUANTIZE", "Dequantize"}, {"FAKE_QUANT", "FakeQuant", "FakeQuant"},
    {"DENSIFY", "Identity"},

    {"EQUAL", "Equal"}, {"NOT_EQUAL", "NotEqual"}, {"LESS", "Less"}, {"LESS_EQUAL", "LessEqual"},
    {"GREATER", "Greater"}, {"GREATER_EQUAL", "GreaterEqual"}, {"LOGICAL_AND", "LogicalAnd"},
    {"LOGICAL_OR", "LogicalOr"}, {"LOGICAL_NOT", "LogicalNot"}, {"SELECT", "Select"}, {"SELECT_V2", "SelectV2"},

    {"RELU", "Relu"}, {"RELU6", "Relu6"}, {"RELU_N1_TO_1", "ReluN1To1"}, {"RELU_0_TO_1", "Relu0To1"},
    {"LEAKY_RELU", "LeakyRelu", "LeakyRelu"}, {"PRELU", "PRelu"}, {"ELU", "Elu"}, {"GELU", "Gelu", "Gelu"},
    {"LOGISTIC", "Sigmoid"}, {"TANH", "Tanh"}, {"HARD_SWISH", "HardSwish"},
    {"SOFTMAX", "Softmax", "Softmax"}, {"LOG_SOFTMAX", "LogSoftmax"},

    {"SUM", "Sum", "Reducer"}, {"MEAN", "Mean", "Reducer"}, {"REDUCE_PROD", "Prod", "Reducer"},
    {"REDUCE_MAX", "Max", "Reducer"}, {"REDUCE_MIN", "Min", "Reducer"}, {"REDUCE_ANY", "Any", "Reducer"},
    {"REDUCE_ALL", "All", "Reducer"}, {"ARG_MAX", "ArgMax"}, {"ARG_MIN", "ArgMin"},
    {"CUMSUM", "Cumsum", "Cumsum"}, {"L2_NORMALIZATION", "L2Normalization", "L2Norm"},
    {"FULLY_CONNECTED", "FullyConnected", "FullyConnected"}, {"BATCH_MATMUL", "BatchMatMulV2", "BatchMatMul"},
    {"RFFT2D", "Rfft2dParts"}, {"COMPLEX_ABS", "Hypot"}, {"REAL", "Identity"}, {"IMAG", "Identity"},

    {"CONV_2D", "Conv2D", "Conv2D", outputs_first}, {"CONV_3D", "Conv3D", "Conv3D"},
    {"DEPTHWISE_CONV_2D", "DepthwiseConv2dNative", "DepthwiseConv2D", last_axis_first},
    {"TRANSPOSE_CONV", "Conv2DBackpropInput", "TransposeConv", last_axis_first},
    {"CONV_3D_TRANSPOSE", "Conv3DTranspose", "Conv3D"},
    {"AVERAGE_POOL_2D", "AvgPool", "Pool2D"}, {"MAX_POOL_2D", "MaxPool", "Pool2D"},
    {"L2_POOL_2D", "L2Pool", "Pool2D"}, {"RESIZE_BILINEAR", "ResizeBilinear", "ResizeBilinear"},
    {"RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", "ResizeNearestNeighbor"},
    {"LOCAL_RESPONSE_NORMALIZATION", "LRN", "LocalResponseNormalization"},
    {"NON_MAX_SUPPRESSION_V4", "PaddedSuppression"}, {"NON_MAX_SUPPRESSION_V5", "ScoredSuppression"},

    {"LSTM", "Lstm", "LSTM"}, {"UNIDIRECTIONAL_SEQUENCE_LSTM", "Lstm", "UnidirectionalSequenceLSTM"},
    {"BIDIRECTIONAL_SEQUENCE_LSTM", "BidirectionalLstm", "BidirectionalSequenceLSTM"},
    {"RNN", "Rnn", "RNN"}, {"UNIDIRECTIONAL_SEQUENCE_RNN", "Rnn", "SequenceRNN"},
    {"BIDIRECTIONAL_SEQUENCE_RNN", "BidirectionalRnn", "BidirectionalSequenceRNN"}, {"SVDF", "Svdf", "SVDF"},

    // Linking gives these their meaning.
    {"WHILE", {}, "While"}, {"IF", {}, "If"}, {"STABLEHLO_COMPOSITE", {}, "StableHLOComposite"},
    {"CALL_ONCE", {}, "CallOnce"},
};
// clang-format on

}  // namespace

void describe_builtin(int64_t code, const FlatTable& table, SourceNode& node) {
  const bool is_listed = code >= 0 && code < std::ssize(schema::kBuiltinOperator);
  node.spelling = (is_listed ? "" : "builtin op ") + name_in(schema::kBuiltinOperator, code);
  if (node.spelling == "VAR_HANDLE") {
    const FlatTable options = options_of(table, "VarHandleOptions");
    node.attributes["container"] = options.text(schema::VarHandleOptions::container);
    node.attributes["shared_name"] = options.text(schema::VarHandleOptions::shared_name);
  }
  const auto* builtin = std::ranges::find(kBuiltins, node.spelling, &Builtin::name);
  if (builtin == std::end(kBuiltins)) return;
  node.op = builtin->op;
  if (!builtin->options.empty()) read_options(table, std::string(builtin->options) + "Options", node);
  respell_options(node);
  if (builtin->adjust) builtin->adjust(node);
  if (node.op == "FullyConnected" &&
      !options_of(table, "FullyConnectedOptions").bytes(schema::FullyConnectedOptions::quant_spec).empty()) {
    node.spelling += " (with a quant_spec)";
    node.op.clear();
  }
}

}  // namespace shapewright::convert
