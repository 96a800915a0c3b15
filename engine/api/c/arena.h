// The memory behind what the C interface gives out. Equal things are kept once, so asking again costs none.
#pragma once

#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "engine/api/c/boundary.h"
#include "shapewright/report.h"

struct sw_context : sw::c::Tagged<sw::c::Tag::context> {
  sw::Context context;
};

struct sw_value : sw::c::Tagged<sw::c::Tag::value> {
  sw::Value value;
  sw::c::Arena* arena;
};

struct sw_node : sw::c::Tagged<sw::c::Tag::node> {
  sw::Node node;
  sw::c::Arena* arena;
};

struct sw_expression : sw::c::Tagged<sw::c::Tag::expression> {
  sw::Dim dim;
  sw::c::Arena* arena;
  const char* text;
};

namespace sw::c {

class Arena {
 public:
  // A null handle gives NULL.
  const sw_value* keep(const Value& value);
  const sw_node* keep(const Node& node);
  sw_graph* keep(const Graph& subgraph);
  sw_dim keep(const Dim& dim);
  const char* keep(const std::string& text) { return static_cast<const char*>(keep_bytes(text)); }
  sw_size keep(const std::pair<const std::string, int64_t>& size) { return {keep(size.first), size.second}; }
  static int64_t keep(int64_t number) { return number; }
  static float keep(float number) { return number; }

  /// Never NULL. `T` has no padding.
  template <class T>
  const T* keep_array(const std::vector<T>& list) {
    return static_cast<const T*>(
        keep_bytes({reinterpret_cast<const char*>(list.data()), std::span(list).size_bytes()}));
  }

  template <class List>
  auto keep_each(const List& list) {
    std::vector<decltype(keep(*list.begin()))> kept;
    kept.reserve(list.size());
    for (const auto& entry : list) kept.push_back(keep(entry));
    return keep_array(kept);
  }

  /// Of one node, which `key` stands for. Only the first call for a key reads `attributes`.
  std::span<const sw_attribute> keep_attributes(const void* key, const std::vector<Attribute>& attributes);

  /// Of the graph that this one was optimized from.
  std::shared_ptr<Arena> source;
  /// Of that call.
  std::optional<Report> report;
  /// The last result of `sw_graph_to_bytes` or `sw_graph_to_text`.
  std::string written;

 private:
  const void* keep_bytes(std::string_view bytes);
  std::optional<sw_attribute> attribute_of(const Attribute& attribute);

  std::recursive_mutex mutex_;
  std::unordered_map<const void*, sw_value> values_;
  std::unordered_map<const void*, sw_node> nodes_;
  std::unordered_map<const void*, sw_graph> subgraphs_;
  std::unordered_multimap<const char*, sw_expression> expressions_;  // by their kept text
  std::unordered_set<std::string> bytes_;
  std::unordered_map<const void*, std::vector<sw_attribute>> attributes_;
  std::vector<OwnedTensor> tensors_;
};

sw_graph* new_graph(Graph graph, std::shared_ptr<Arena> arena = std::make_shared<Arena>());

Dim dim_of(sw_dim dim);
std::vector<Dim> dims_of(const sw_dim* first, size_t count, const char* name);

}  // namespace sw::c
