// Adds the ONNX ops for one TensorFlow op after another, and names their results after it.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "shapewright/graph.h"

namespace shapewright::convert {

using Values = std::vector<sw::Value>;
using Integers = std::vector<int64_t>;
using Attributes = std::vector<sw::Attribute>;

class Builder {
 public:
  /// No value gets one of `reserved` as its name, unless it is asked for.
  Builder(sw::Graph graph, std::unordered_set<std::string> reserved);

  /// For a body of the current node.
  Builder subgraph();
  /// `dims` are as `fixed_dims` gives them.
  sw::Value input(std::string_view role, sw::ElementType element, const std::optional<Integers>& dims);
  void output(const sw::Value& value) { graph_.output(op("Identity", {value})); }

  sw::Graph& graph() { return graph_; }
  bool proves(const sw::Dim& claim) const { return static_cast<bool>(graph_.prove(claim)); }
  /// What follows belongs to the TensorFlow node of this name.
  void begin(const std::string& node);
  const std::string& node() const { return node_; }
  /// Gives `value` that name if it was made since `begin` and has none yet.
  void claim(const sw::Value& value, const std::string& name);

  sw::Value op(std::string_view op, const Values& inputs, const Attributes& attributes = {});
  Values ops(std::string_view op, const Values& inputs, size_t outputs, const Attributes& attributes = {});
  /// It chooses the names.
  Values add(sw::NodeSpec spec);

  sw::Value constant(sw::Tensor tensor);
  /// An int64 vector.
  sw::Value list(const Integers& values);
  sw::Value scalar(double value, sw::ElementType element);
  sw::Value cast(const sw::Value& value, sw::ElementType element);
  sw::Value join(const Values& vectors) { return op("Concat", vectors, {{"axis", 0}}); }
  sw::Value flatten(const sw::Value& value);
  /// It starts from an image's form with the channels first, and notes where it makes the other form.
  sw::Value transpose(const sw::Value& value, const Integers& order);
  /// A dimension, as an int64 vector of one element.
  sw::Value extent(const sw::Value& tensor, int64_t axis);

  // TensorFlow computes sizes in int32 and ONNX in int64. So a size has both forms, and the first is dead
  // code unless data needs it.
  sw::Value narrowed(const sw::Value& size);
  /// Null unless `value` came from `narrowed`.
  sw::Value wide_form(const sw::Value& value) const { return other_form(wide_forms_, value); }

  // Likewise an image has both layouts, so that no transposes are left between convolutions.
  sw::Value channels_last(const sw::Value& image);
  sw::Value channels_first_form(const sw::Value& value) const { return other_form(first_forms_, value); }

 private:
  struct Names {
    std::unordered_set<std::string> taken;
    std::unordered_map<std::string, int> repeats = {};
  };
  using Forms = std::unordered_map<size_t, sw::Value>;  // by id
  static sw::Value other_form(const Forms& forms, const sw::Value& value);
  std::string new_name(std::string_view op);

  sw::Graph graph_;
  std::shared_ptr<Names> names_;  // one for a graph and its subgraphs
  std::string node_;
  std::unordered_set<size_t> unclaimed_;
  std::map<Integers, sw::Value> lists_;
  Forms wide_forms_;
  Forms first_forms_;
  std::map<std::pair<size_t, Integers>, sw::Value> transposes_;
};

/// `count` integers from `first` up.
Integers ascending(int64_t first, int64_t count);
/// The permutation that brings the last axis to the second place.
Integers channels_first_order(int64_t rank);
Integers inverse_order(const Integers& order);
/// -1 for a size that is not fixed, and nothing if the rank is not known.
std::optional<Integers> fixed_dims(const sw::Value& value);
/// The elements of a small integer tensor, if they are the same in every run.
std::optional<Integers> known_integers(const sw::Value& value);
bool is_integer(sw::ElementType element);

}  // namespace shapewright::convert
