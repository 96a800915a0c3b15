// A graph of TensorFlow ops, whichever file it came from. A TFLite op is described as the TensorFlow op that
// it stands for, so that each op is converted once. All here throws sw::Error.
#pragma once

#include "engine/formats/tensorflow/import.h"
#include "engine/formats/tensorflow/quantization.h"

namespace shapewright::convert {

/// Stands for an operand that is left out, and for an output that nothing reads.
inline constexpr int kNoTensor = -1;

struct SourceTensor {
  std::string name;
  sw::ElementType element = sw::ElementType::unknown;
  /// -1 for a size that is not fixed. Only those of inputs and of custom ops' results are believed.
  std::optional<std::vector<int64_t>> dims = {};
  std::optional<sw::Tensor> data = {};
  std::optional<Quantization> quantization = {};
};

struct SourceNode;

/// Of a loop or a branch. It reads nothing of the graph around it but through its inputs.
struct SourceBody {
  std::vector<SourceNode> nodes;  // in any order
  std::vector<int> inputs;
  std::vector<int> outputs;
};

struct SourceNode {
  /// A bool is an integer, and a type is the number of an `sw::ElementType`.
  using Setting =
      std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>, sw::Tensor>;

  /// Null if the attribute is absent, or of another kind.
  template <class Kind>
  const Kind* attribute(std::string_view key) const {
    const auto found = attributes.find(key);
    return found == attributes.end() ? nullptr : std::get_if<Kind>(&found->second);
  }

  std::string name;
  /// TensorFlow's name for the op; empty if it cannot be converted.
  std::string op;
  /// The op as messages name it: "CONV_2D", "ADD (of type VARIANT)".
  std::string spelling;
  std::vector<int> inputs = {};
  std::vector<int> outputs = {};
  std::map<std::string, Setting, std::less<>> attributes = {};
  /// It runs for its effect, whether or not an output reads it.
  bool is_awaited = false;
  /// A few of TFLite's kernels differ from TensorFlow's.
  bool is_tflite = false;
  std::vector<SourceBody> bodies = {};
};

struct SourceGraph : SourceBody {
  /// A tensor whose `data` is only its first value, and the tensor that the next run finds in its place.
  struct State {
    int first;
    int next;
  };

  std::vector<SourceTensor> tensors;  // of the bodies too
  std::vector<State> states;
};

/// `signature` may be left out unless the file has several.
SourceGraph read_tflite(const SourceFile& file, const std::optional<std::string>& signature);
SourceGraph read_graphdef(const SourceFile& file);

/// Converts the nodes that the outputs need. If some cannot be, one message names all their ops.
Import translate(SourceGraph source, const std::vector<std::string>& shapes);

/// Whether the op is there to fail, as `Assert` is.
bool is_check(std::string_view op);

/// `'name'`, fit for a message.
std::string in_quotes(std::string_view name);

}  // namespace shapewright::convert
