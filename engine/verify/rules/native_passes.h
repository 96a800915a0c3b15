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
inline constexpr NativePass kTakeDecidedBranch{"take-decided-branch",
                                               "replaces an If that the facts decide by its branch"};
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
/// These cannot be turned off, and are not counted.
inline constexpr NativePass kWriteOwnOp{"write-own-op", "writes an op of another framework as ONNX ops"};
inline constexpr NativePass kWriteSlice{"write-slice", "writes a static slice as an ONNX Slice"};
inline constexpr NativePass kPreventFusion{"prevent-fusion",
                                           "parts two nodes that ONNX Runtime would fuse wrongly"};
inline constexpr NativePass kSettleOperand{"settle-operand",
                                           "keeps onnx's checker from misreading a constant operand"};

inline constexpr std::array kNativePasses{kInlineCall,        kRemoveDeadCode,        kTakeDecidedBranch,
                                          kUnrollLoop,        kDissolveSequence,      kDropIdentity,
                                          kFoldKnownContents, kFoldConstants,         kMergeConstants,
                                          kMergeDuplicates,   kConstantReshapeTarget, kConstantSliceBounds,
                                          kRebuildShapes};

}  // namespace shapewright
