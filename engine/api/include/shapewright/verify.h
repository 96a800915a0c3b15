// Whether a second graph gives what a first does, at every size at which the first runs.
#pragma once

#include "shapewright/graph.h"

namespace sw {

/// What loading throws for an ONNX file whose graph reads a name that nothing defines, or defines one twice.
struct SW_API BrokenGraph : Error {
  BrokenGraph(const std::string& message, std::filesystem::path file)
      : Error(message), path(std::move(file)) {}
  std::filesystem::path path;
};

struct VerifyOptions {
  /// Pairs inputs and outputs in their order, and not by name.
  bool by_position = false;
  /// In a run, a float `y` passes for the first graph's `x` if `|x - y| <= atol + rtol * |x|`.
  double rtol = 1e-4;
  double atol = 1e-4;
  /// A .npz file for the inputs on which the two differ. It is written only if they do.
  std::filesystem::path output = {};
  Progress progress = {};
  /// An HTML page with the two graphs side by side, which opens where they part.
  std::filesystem::path report = {};
  /// A folder for what the proof concluded about sizes and positions, as SMT-LIB 2.
  std::filesystem::path emit_proofs = {};
  /// Takes only a proof that they are equal bit for bit.
  bool exact = false;
};

struct Verification {
  enum Verdict : uint8_t { equal, different, unknown };
  /// Found by running both.
  struct Difference {
    std::string inputs;  // their types
    std::string what;    // "output 'y': element 3 was 1 and is 2"
    /// The earliest tensors of the two graphs that were seen to differ, and how. Empty if the second fails.
    std::string first_tensor = {};
    std::string second_tensor = {};
    std::string how = {};
  };

  Verdict verdict = unknown;
  /// "exact" or "rounding". Empty unless they are proved equal, perhaps only under `equal_if`.
  std::string grade = {};
  /// Conditions on the inputs' sizes under which they are proved equal, if they are not so everywhere.
  std::vector<std::string> equal_if = {};
  /// If they are equal: conditions at which the first fails, and the second is not known to.
  std::vector<std::string> only_second_runs = {};
  /// Where the proof stopped, if it did.
  std::string stopped = {};
  std::optional<Difference> difference = {};
  /// On how many sets of inputs both ran and agreed, and why there are none if they could not be run.
  size_t samples = 0;
  std::string not_sampled = {};

  explicit operator bool() const { return verdict == equal; }
};

/// It runs the graphs only if the proof does not go through, and then loads the component `run`. Throws Error
/// if their inputs or outputs do not correspond.
SW_API Verification verify(const Graph& first, const Graph& second, const VerifyOptions& options = {});
/// Such a second model runs nowhere, so the two differ wherever the first runs.
SW_API Verification verify(const Graph& first, const BrokenGraph& second, const VerifyOptions& options = {});
/// For a test: throws Error, with the text of the verdict, unless they are proved equal.
SW_API void assert_equal(const Graph& first, const Graph& second, const VerifyOptions& options = {});

SW_API std::string to_text(const Verification& verification);
SW_API std::string to_json(const Verification& verification);

}  // namespace sw
