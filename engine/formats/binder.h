// Turns the names in a file into edges, for both readers.
//
// A name may be used before it is defined, so uses are bound only when the whole model has been read. A
// name means the value of the innermost region that defines it.
#pragma once

#include <memory_resource>
#include <unordered_map>

#include "engine/ir/error.h"
#include "engine/ir/model.h"

namespace shapewright {

/// An error at an offset in the text form.
struct PlacedError : Error {
  PlacedError(const std::string& message, size_t place) : Error(message), offset(place) {}
  size_t offset;
};

/// A name with what the file says of it.
struct Declaration {
  std::string_view name;  // outlives the binder
  Annotation annotation = {};
  std::string unparsed = {};
  size_t offset = 0;
};

class Binder {
 public:
  explicit Binder(Model& model) : model_(model) {}

  void expect_names(const Region& region, size_t count) { scope(region).reserve(count); }
  void define_input(Region& region, Declaration declaration);
  /// The name may be an input's too, whose default the data then is.
  void define_initializer(Region& region, Declaration declaration, std::shared_ptr<const Tensor> data,
                          std::shared_ptr<const SparseTensor> sparse);
  /// Appends an output. An empty name is one that is left out.
  void define_output(Node& node, Declaration declaration);
  /// Appends an input. An empty name is one that is left out.
  void use(Node& node, std::string_view name, size_t offset = 0);
  /// Annotates a value that `region` has defined by now, unless it is annotated already.
  void annotate(const Region& region, Declaration declaration);

  /// Binds the uses, sorts the nodes, and checks that ONNX's ops have a version.
  void finish();

 private:
  struct PendingUse {
    Node* node;
    size_t index;
    std::string_view name;
    size_t offset;
  };
  using Scope = std::pmr::unordered_map<std::string_view, Value*>;

  Scope& scope(const Region& region);
  Value* find(const Region& region, std::string_view name);
  void define(Value& value, Declaration&& declaration);
  void bind(const PendingUse& use);

  Model& model_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::deque<Scope> scopes_{&memory_};  // by region id
  std::vector<PendingUse> uses_;
};

/// The default domain has two spellings.
inline std::string canonical_domain(std::string_view domain) {
  return std::string(domain == "ai.onnx" ? "" : domain);
}

/// Of two imports of one domain the later counts, as in ONNX Runtime.
void import_opset(std::vector<Opset>& opsets, std::string_view domain, int64_t version);

}  // namespace shapewright
