#include "engine/ir/copy.h"

namespace shapewright {
namespace {

class Copier {
 public:
  explicit Copier(const Model& source) : source_(source), copies_(source.value_ids()) {}

  ModelCopy run() {
    model_->ir_version = source_.ir_version;
    model_->opsets = source_.opsets;
    model_->metadata = source_.metadata;
    model_->unparsed = source_.unparsed;
    model_->source_files = source_.source_files;
    model_->names_are_hints = source_.names_are_hints;
    fill(*model_->graph, *source_.graph);
    for (Function& function : model_->functions = source_.functions) {
      function.body = copy(*function.body, nullptr);
      for (Attribute& attribute : function.defaults) detach(attribute, nullptr);
    }
    return {std::move(model_), std::move(originals_)};
  }

 private:
  Value* copy_of(const Value* value) const { return value ? copies_[value->id] : nullptr; }

  Value* define(Value& value, Region& region) {
    if (Value* done = copy_of(&value)) return done;  // an input that has a default
    Value& result = model_->new_value(region, value.name);
    result.initializer = value.initializer;
    result.sparse = value.sparse;
    result.annotation = value.annotation;
    result.unparsed = value.unparsed;
    result.is_pinned = value.is_pinned;
    result.is_trained = value.is_trained;
    originals_.push_back(&value);
    return copies_[value.id] = &result;
  }

  void fill(Region& result, const Region& region) {
    result.name = region.name;
    result.unparsed = region.unparsed;
    for (Value* value : region.inputs) result.inputs.push_back(define(*value, result));
    for (Value* value : region.initializers) result.initializers.push_back(define(*value, result));
    for (const Node* node : region.nodes) copy(*node, result);
    for (const Value* output : region.outputs()) add_input(*result.exit, copy_of(output));
  }

  Region* copy(const Region& region, Node* parent) {
    Region& result = model_->new_region(parent);
    fill(result, region);
    return &result;
  }

  void copy(const Node& node, Region& region) {
    Node& result = model_->new_node(region, nullptr, node.op, node.domain);
    result.name = node.name;
    result.overload = node.overload;
    result.unparsed = node.unparsed;
    result.is_opaque = node.is_opaque;
    for (const Value* input : node.inputs) add_input(result, copy_of(input));
    for (Attribute& attribute : result.attributes = node.attributes) detach(attribute, &result);
    for (Value* output : node.outputs) {
      result.outputs.push_back(output ? define(*output, region) : nullptr);
      if (output) result.outputs.back()->producer = &result;
    }
  }

  /// Leaves nothing in `attribute` that points into the source.
  void detach(Attribute& attribute, Node* parent) {
    if (auto* one = std::get_if<Region*>(&attribute.data)) *one = copy(**one, parent);
    if (auto* many = std::get_if<std::vector<Region*>>(&attribute.data)) {
      for (Region*& each : *many) each = copy(*each, parent);
    }
    if (const auto* expressions = std::get_if<std::vector<Expr>>(&attribute.data)) {
      std::vector<std::string> texts;
      for (const Expr e : *expressions) texts.push_back(to_string(e));
      attribute.data = std::move(texts);
    }
  }

  const Model& source_;
  std::unique_ptr<Model> model_ = std::make_unique<Model>();
  std::vector<Value*> copies_;  // by the id of the original
  std::vector<Value*> originals_;
};

}  // namespace

ModelCopy copy_model(const Model& source) { return Copier(source).run(); }

}  // namespace shapewright
