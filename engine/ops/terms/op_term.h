// An op's term: its result's type, shape and elements, from operands and parameters that may all be symbols.
//
// One function serves three users. For a proof it makes up whatever is not given, and so describes every node
// of the op. For a match it reads a node. For a replacement it reads what the rule has computed. It throws
// CannotRun for a node that it does not describe, and Undetermined where it needs a number and has a symbol.
#pragma once

#include "engine/ops/context.h"
#include "engine/ops/terms/element_term.h"

namespace shapewright::terms {

/// No tensor of a pattern has more axes. Proofs go through each rank up to it.
inline constexpr size_t kMostAxes = 5;

/// Makes up the parts of a pattern that a rule leaves open.
class Unknowns {
 public:
  Unknowns() = default;
  Unknowns(const Unknowns&) = delete;
  Unknowns& operator=(const Unknowns&) = delete;
  virtual ~Unknowns() = default;

  /// A number below `options`.
  virtual size_t choose(size_t options) = 0;
  virtual Expr integer(const std::string& name, int64_t least) = 0;
  virtual Expr type(const std::string& name) = 0;
};

/// What the ops on one side of a rule ask of sizes and parameters.
struct Conditions {
  /// An op fails unless these hold, in the spec and in ONNX Runtime. A pattern may take them for granted.
  std::vector<Expr> required;
  /// The terms describe only nodes for which these hold. A match has to prove them.
  std::vector<Expr> limits;
};

struct Setting {
  Expr opset;
  bool is_over_reals = false;
  bool is_pattern = true;
  Unknowns* unknowns = nullptr;
  /// Only lets a term take a simpler form.
  std::function<bool(Expr)> proves = {};
};

class TermContext {
 public:
  /// `made` has its op, its operands and the parameters that are given.
  TermContext(TermTensor& made, const Setting& setting, Conditions& conditions)
      : made_(made), setting_(setting), conditions_(conditions) {}

  /// Runs the op's term, and refuses operands and parameters that it did not read.
  void define();

  std::string op_name() const;
  Expr opset() const { return setting_.opset; }
  bool is_over_reals() const { return setting_.is_over_reals; }
  bool proves(Expr condition) const;
  /// The same, but the proof of a pattern goes through both cases, each with its premise.
  bool is_case(Expr condition);
  void require(Expr condition);
  void limit(Expr condition);

  bool has_input(size_t index);
  /// The type that the operands share. It is one that `takes` accepts.
  Expr common_type(bool (*takes)(ElementType) = nullptr);
  /// An operand of this type, or of any if that is 0, with a rank in [least, most].
  TensorRef input(size_t index, Expr type = 0, size_t least = 0, size_t most = kMostAxes);
  TensorRef input(size_t index, Expr type, const Shape& shape);
  /// The same, and zeros if it is left out.
  TensorRef input_or_zeros(size_t index, Expr type, const Shape& shape);

  // Parameters. Those that return a plain value are tried at each that they can have.
  Expr integer(const char* name, std::optional<int64_t> fallback, int64_t least);
  bool flag(const char* name, bool fallback);
  /// The first word is the default.
  std::string word(const char* name, std::initializer_list<const char*> words);
  Expr type(const char* name);
  /// Null if it is left out and has no default.
  TensorRef real(const char* name, Expr type, std::optional<double> fallback);
  /// The length of a list, or 0 if it is left out.
  size_t length(const char* name, std::initializer_list<size_t> lengths);
  Index integers(const char* name, size_t count, std::optional<int64_t> fallback, int64_t least);
  size_t axis(const char* name, size_t rank, int64_t fallback);
  /// Distinct and in order. A list that is left out, or empty, has them all.
  std::vector<size_t> axes(const char* name, size_t rank);
  /// Just `count` axes, which must be listed in order.
  std::vector<size_t> some_axes(const char* name, size_t count, size_t rank);
  /// The default is the reverse order.
  std::vector<size_t> permutation(const char* name, size_t rank);
  /// The term describes only nodes at which the parameter has its default.
  void only_default(const char* name, const Item& fallback);
  /// Takes a parameter away: one that does not matter, or that is to be stated in another way.
  Item take(const char* name);
  void restate(const char* name, Item value);
  /// The name of a function that stands for the op with the attributes that the term does not read.
  std::string own_function();
  /// The type of that function's result.
  Expr own_type();

  void set_result(Expr type, Shape shape, std::function<ElementTerm(const Index&)> element);

 private:
  Parameter* find(std::string_view name);
  /// `invent` is called only in a proof.
  Parameter& parameter(const char* name, const Item& fallback, const std::function<Item()>& invent);
  std::string name_of(std::string_view parameter) const;
  TensorRef& operand(size_t index);
  void give_type(TensorRef& tensor, Expr type);

  TermTensor& made_;
  const Setting& setting_;
  Conditions& conditions_;
  size_t operands_read_ = 0;
};

struct OpTerm {
  enum Meaning : uint8_t {
    any_type,  // it moves elements, or applies a function that is not interpreted
    bits,      // it fixes each bit of the result
    reals,     // it holds only over the reals, since the order of the roundings is not laid down
  };
  enum Form : uint8_t {
    plain,
    broadcasting,   // a number among its operands may have any shape that leaves the result's as it is
    commutative,    // that too, and its operands may be read in turn from any of them
    spare_outputs,  // it may have further outputs, if nothing uses them
    all_outputs,    // the term stands for all its outputs
    of_matrices,    // all its operands are of rank 2
    reshaping,      // it stands for each op with `Trait::reshape`, and `shape` is that of the result
    indexed,        // parameters stand for its indices, which are not among its operands
  };
  /// A parameter that is an operand from some opset on. Such operands come after all others.
  struct Place {
    std::string_view name = {};
    size_t index = 0;
    int64_t since = 0;
  };

  std::string_view name;
  void (*define)(TermContext&);
  Meaning meaning;
  Form form = plain;
  int64_t since = 1;  // the first opset at which the term holds
  std::array<Place, 4> places = {};
};

/// The name that stands for any op with `Trait::pointwise`.
inline constexpr std::string_view kPointwise = "Pointwise";

/// The terms that a name in a rule stands for: one, or with `Reduction` several.
std::vector<const OpTerm*> terms_named(std::string_view name);
/// Whether `op` is the term for nodes like this one.
bool stands_for(const OpTerm& op, const Node& node);
/// How many of a node's operands are those of `Pointwise`, or 0 if it is no such op. The others, such as the
/// bounds of a `Clip`, count as attributes.
size_t pointwise_operands(const Node& node, int64_t opset);

// Each is in its family's folder.
std::span<const OpTerm> index_terms();
std::span<const OpTerm> linear_terms();
std::span<const OpTerm> movement_terms();
std::span<const OpTerm> network_terms();
std::span<const OpTerm> pointwise_terms();
std::span<const OpTerm> reduction_terms();
std::span<const OpTerm> spatial_terms();

/// That `shape` broadcasts to `whole`.
Expr fits(const Shape& shape, const Shape& whole);
/// The shape to which both broadcast, which the op then requires that they do.
Shape broadcast(TermContext& op, const Shape& a, const Shape& b);
/// The element that broadcasting to `whole` puts at `index`.
ElementTerm read_broadcast(const TensorRef& tensor, const Shape& whole, const Index& index);
/// Undetermined unless it is a constant.
int64_t known(Expr number);

}  // namespace shapewright::terms
