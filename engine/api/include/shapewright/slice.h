// The static-with-axes form of a slice, and how to get it from any dialect without a graph.
#pragma once

#include <variant>

#include "shapewright/dim.h"

namespace sw {

/// On `axes[i]` it picks the indices `starts[i] + j * steps[i]` for `j` below `counts[i]`, all in bounds.
/// The axes rise, and one that is proved to stay whole is not listed. Where a count is 0, the start has no
/// meaning.
struct StaticSlice {
  enum Kind {
    constant,  // all starts, counts and steps are integers
    symbolic,  // they are expressions of the inputs' sizes
    run_time,  // some depend on data
  };
  Kind kind = constant;
  std::vector<int64_t> axes = {};
  std::vector<Dim> starts = {};
  std::vector<Dim> counts = {};
  std::vector<Dim> steps = {};
  /// Of the output. Where the dialect drops or adds axes, it is a reshape of what was picked.
  Shape shape = {};
  /// From `make_static`: what must hold for the slice to run at all, such as an index being in range.
  std::vector<Dim> requirements = {};
};

/// ONNX's `Slice`, as ONNX Runtime runs it. `axes` and `steps` may be empty.
struct OnnxSlice {
  std::vector<DimSpec> starts;
  std::vector<DimSpec> ends;
  std::vector<int64_t> axes = {};
  std::vector<DimSpec> steps = {};
};

/// NumPy's basic indexing, as it is written between the brackets: "1:-1, ..., None, n // 2, ::-1".
struct NumpySlice {
  std::string index;
};

/// TensorFlow's `StridedSlice`.
struct StridedSlice {
  std::vector<DimSpec> begin;
  std::vector<DimSpec> end;
  std::vector<DimSpec> strides;
  int64_t begin_mask = 0;
  int64_t end_mask = 0;
  int64_t ellipsis_mask = 0;
  int64_t new_axis_mask = 0;
  int64_t shrink_axis_mask = 0;
};

/// TensorFlow's and TOSA's `Slice`. A size of -1 reaches the end, and nothing is clamped.
struct SizedSlice {
  std::vector<DimSpec> begin;
  std::vector<DimSpec> size;
};

using DynamicSlice = std::variant<OnnxSlice, NumpySlice, StridedSlice, SizedSlice>;

struct SliceFacts {
  /// Conditions that hold, such as "n >= 4".
  std::vector<std::string> assume = {};
  /// The names of sizes that bounds or facts use, and the shape does not have.
  std::vector<std::string> sizes = {};
};

/// Throws Error if the slice can never run.
SW_API StaticSlice make_static(const std::vector<DimSpec>& shape, const DynamicSlice& slice,
                               const SliceFacts& facts = {});

}  // namespace sw
