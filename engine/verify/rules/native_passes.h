// The names under which the native passes take their steps.
#pragma once

#include <array>
#include <string_view>

namespace shapewright {

struct NativePass {
  std::string_view name;
  std::string_view summary;
};

inline constexpr NativePass kInlineCall{
    "inline-call", "inlines a call of a function that reads a shape or holds a dynamic slice"};
inline constexpr NativePass kRemoveDeadCode{"remove-dead-code",
                                            "removes the nodes that the model as given does not use"};
inline constexpr NativePass kTakeDecidedBranch{
    "take-decided-branch", "replaces an If that the facts decide by its branch, or empties the other one"};
inline constexpr NativePass kUnrollLoop{
    "unroll-loop",
    "writes out the trips of a Loop, where constants fix their number and no more nodes are left"};
inline constexpr NativePass kDissolveSequence{
    "dissolve-sequence", "writes a sequence whose members are known as Split, Gather and Concat"};
inline constexpr NativePass kDropIdentity{"drop-identity", "removes an Identity"};
inline constexpr NativePass kFoldKnownContents{
    "fold-known-contents", "makes a constant of a small tensor whose contents are the same in every run"};
inline constexpr NativePass kFoldConstants{"fold-constants", "runs a node whose inputs are all constant"};
inline constexpr NativePass kMergeConstants{"merge-constants", "stores equal constants once"};
inline constexpr NativePass kMergeDuplicates{"merge-duplicates",
                                             "computes once what two nodes compute alike"};
inline constexpr NativePass kConstantReshapeTarget{
    "constant-reshape-target",
    "writes a Reshape without its computed target, where that is proved to give the same shape"};
inline constexpr NativePass kConstantSliceBounds{
    "constant-slice-bounds",
    "gives constant bounds to a Slice that no rule made static, where they are proved"};
inline constexpr NativePass kRebuildShapes{
    "rebuild-shapes", "computes a list of sizes from its expressions, where that takes fewer nodes"};
/// These run only on a node that the target refuses.
inline constexpr NativePass kUnrollRecurrence{
    "unroll-recurrence", "for a target: writes out the steps of an LSTM, GRU or RNN of fixed length"};
inline constexpr NativePass kEinsumAsMatMul{"einsum-as-matmul",
                                            "for a target: writes an Einsum of two operands as a MatMul"};
inline constexpr NativePass kTransposedConvByPhases{
    "transposed-conv-by-phases",
    "for a target: writes a ConvTranspose as a Conv whose filters are interleaved"};
inline constexpr NativePass kScatterAsGather{
    "scatter-as-gather", "for a target: writes a ScatterND by constant indices as a Concat and a gather"};
inline constexpr NativePass kGatherAsSlices{"gather-as-slices",
                                            "for a target: writes a Gather of a few constant runs as slices"};
inline constexpr NativePass kOtherGather{"other-gather",
                                         "for a target: writes one kind of gather as another"};
inline constexpr NativePass kPadThenSlice{
    "pad-then-slice", "for a target: pads by the most that a computed amount can be, and cuts the rest away"};
inline constexpr NativePass kPadAsConcat{"pad-as-concat", "for a target: writes a Pad as a Concat"};
inline constexpr NativePass kSplitAsSlices{"split-as-slices", "for a target: writes a Split as slices"};
inline constexpr NativePass kSliceWithoutSteps{
    "slice-without-steps", "for a target: writes a strided or reversed Slice by Reshape or Gather"};
inline constexpr NativePass kExpandAsCopies{"expand-as-copies",
                                            "for a target: writes an Expand or a Tile as a Tile or a Concat"};
inline constexpr NativePass kMergeAxes{
    "merge-axes", "for a target: lowers the rank of a node by merging neighbouring axes"};
inline constexpr NativePass kDropEmptyOperands{"drop-empty-operands",
                                               "for a target: leaves the empty operands of a Concat out"};
inline constexpr NativePass kIndicesFromZero{
    "indices-from-zero", "for a target: counts constant indices from the start of their axis"};
inline constexpr NativePass kIndicesAsInt32{"indices-as-int32",
                                            "for a target: casts indices that are proved to fit to int32"};
inline constexpr NativePass kStateBounds{"state-bounds",
                                         "for a target: gives a Slice bounds that need no clamping"};
inline constexpr NativePass kStateSizes{
    "state-sizes", "for a target: gives a reshape or an Expand a target that states each size"};
inline constexpr NativePass kRestateSizes{"restate-sizes",
                                          "for a target: puts a Reshape that states its sizes after a node"};
inline constexpr NativePass kSizesFromScalars{"sizes-from-scalars",
                                              "for a target: computes a list of sizes entry by entry"};
inline constexpr NativePass kSizesAsTensors{"sizes-as-tensors",
                                            "for a target: casts sizes that a node reads as data"};
inline constexpr NativePass kStoreConstant{"store-constant",
                                           "for a target: writes a Constant node as an initializer"};
inline constexpr NativePass kZeroFirstState{"zero-first-state",
                                            "for a target: gives a recurrent layer its first state of zeros"};
inline constexpr NativePass kWhereAsGather{"where-as-gather", "for a target: writes a Where as a Gather"};
inline constexpr NativePass kLogicAsArithmetic{"logic-as-arithmetic",
                                               "for a target: writes And, Or and Not as arithmetic on int32"};
inline constexpr NativePass kHidePositions{"hide-positions",
                                           "for a target: puts an Abs between a Range and a comparison"};
inline constexpr NativePass kSumsAsTerms{
    "sums-as-terms", "for a target: writes the sums that a Reshape multiplies as single terms"};
inline constexpr NativePass kDropAbsentOperands{
    "drop-absent-operands", "for a target: ends the list of operands at the last one that is given"};
/// These cannot be turned off, and are not counted.
inline constexpr NativePass kWriteOwnOp{"write-own-op", "writes an op of another framework as ONNX ops"};
inline constexpr NativePass kWriteSlice{"write-slice", "writes a static slice as an ONNX Slice"};
inline constexpr NativePass kPreventFusion{"prevent-fusion",
                                           "parts two nodes that ONNX Runtime would fuse wrongly"};
inline constexpr NativePass kSettleOperand{"settle-operand",
                                           "keeps onnx's checker from misreading a constant operand"};

inline constexpr std::array kNativePasses{
    kInlineCall,        kRemoveDeadCode,    kTakeDecidedBranch,     kUnrollLoop,
    kDissolveSequence,  kDropIdentity,      kFoldKnownContents,     kFoldConstants,
    kMergeConstants,    kMergeDuplicates,   kConstantReshapeTarget, kConstantSliceBounds,
    kRebuildShapes,     kUnrollRecurrence,  kEinsumAsMatMul,        kScatterAsGather,
    kGatherAsSlices,    kOtherGather,       kPadThenSlice,          kPadAsConcat,
    kSplitAsSlices,     kSliceWithoutSteps, kExpandAsCopies,        kMergeAxes,
    kDropEmptyOperands, kIndicesFromZero,   kIndicesAsInt32,        kStateBounds,
    kStateSizes,        kRestateSizes,      kSizesFromScalars,      kSizesAsTensors,
    kStoreConstant,     kZeroFirstState,    kWhereAsGather,         kLogicAsArithmetic,
    kHidePositions,     kSumsAsTerms,       kDropAbsentOperands,    kTransposedConvByPhases};

}  // namespace shapewright
