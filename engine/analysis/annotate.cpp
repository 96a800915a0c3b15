#include "engine/analysis/annotate.h"

#include <algorithm>

#include "engine/analysis/disputes/disputed_sizes.h"
#include "engine/analysis/disputes/open_stacks.h"
#include "engine/analysis/facts/checked_sizes.h"
#include "engine/analysis/facts/requirements.h"
#include "engine/analysis/names/lookalikes.h"
#include "engine/analysis/names/spelling.h"

namespace shapewright {
namespace {

std::string stated_text(const Annotation& annotation) {
  if (!annotation.dims) return to_string(annotation.element);
  std::string text;
  for (const AnnotatedDim& dim : *annotation.dims) {
    text += (text.empty() ? "" : ", ") + (dim.value          ? std::to_string(*dim.value)
                                          : dim.name.empty() ? "?"
                                                             : printable(dim.name));
  }
  return to_string(annotation.element) + "[" + text + "]";
}

bool is_stale(const Annotation& stated, const Type& type) {
  if (stated.element != type.element && stated.element != ElementType::unknown &&
      type.element != ElementType::unknown)
    return true;
  if (!stated.dims || !type.shape) return false;
  return !std::ranges::equal(*stated.dims, *type.shape, [](const AnnotatedDim& dim, Expr size) {
    return dim.value < 0 || size == *dim.value;
  });
}

/// After a Loop with no trips, the annotation of a per-trip output decides the shape of the result.
bool decides_a_result(const Value& value) {
  return std::ranges::any_of(value.uses, [](Use use) {
    const Region& region = *use.node->region;
    return use.node == region.exit && region.parent && region.parent->is("Loop") &&
           use.index + 1 >= region.inputs.size();
  });
}

/// A number that the file did not state becomes a name such as "7", with which onnx's checker has no quarrel.
void spell_new_numbers(Annotation& written, const Annotation& stated) {
  for (Annotation& inner : written.inner)
    spell_new_numbers(inner, stated.inner.empty() ? Annotation{} : stated.inner[0]);
  if (!written.dims) return;
  const bool has_same_rank = stated.dims && stated.dims->size() == written.dims->size();
  for (size_t axis = 0; axis < written.dims->size(); ++axis) {
    AnnotatedDim& dim = (*written.dims)[axis];
    if (!dim.value || (has_same_rank && (*stated.dims)[axis].value == dim.value)) continue;
    dim.name = std::to_string(*dim.value);
    dim.value.reset();
  }
}

class Annotator {
 public:
  explicit Annotator(const Analysis& analysis)
      : analysis_(analysis),
        frozen_(find_open_stacks(analysis).sources),
        disputed_(find_disputed_sizes(analysis.model())) {
    frozen_.merge(around_disputed_shapes(analysis.model()));
  }

  std::vector<StaleAnnotation> run() {
    annotate(*analysis_.model().graph);
    return std::move(stale_);
  }

 private:
  void annotate(const Region& region) {
    if (!analysis_.scope(region)) return;
    const bool is_loop = region.parent && region.parent->is("Loop");
    // ONNX Runtime reads the ranks of the trip number and the condition from their annotations.
    for (Value* input : std::span(region.inputs).subspan(is_loop ? 2 : 0)) {
      // The names of a sequence's dimensions are the caller's to read.
      if (region.parent ? !is_frozen(*input) : input->type.kind != TypeKind::sequence) write(*input, false);
    }
    for (const Node* node : region.nodes) {
      for (const Region* inner : node->regions()) annotate(*inner);
      for (Value* output : node->outputs) {
        if (output) annotate(*output);
      }
    }
  }

  /// A value with no annotation still gets one if it is an input or output, which ONNX wants typed.
  bool is_frozen(const Value& value) const {
    return frozen_.contains(&value) &&
           (value.annotation.kind != TypeKind::unknown || (value.producer && !is_output(value)));
  }

  void annotate(Value& value) {
    if (is_frozen(value)) return;
    if (value.region->parent && decides_a_result(value) && value.annotation.kind != TypeKind::unknown) return;
    if (is_stale(value.annotation, value.type))
      stale_.push_back({value.name, stated_text(value.annotation), to_string(value.type)});
    // A graph's output must have a rank to be valid ONNX, so there an unproved one is left standing.
    write(value, !value.type.shape && !value.region->parent && is_output(value));
  }

  void write(Value& value, bool keep_rank) {
    if (!disputed_.contains(&value)) return write(value.annotation, value.type, keep_rank);
    const Annotation stated = value.annotation;
    write(value.annotation, value.type, keep_rank);
    spell_new_numbers(value.annotation, stated);
  }

  void write(Annotation& annotation, const Type& type, bool keep_rank) {
    if (type.kind != TypeKind::unknown && type.kind != annotation.kind) annotation = {};
    if (type.element != ElementType::unknown) annotation.element = type.element;
    // ONNX has no way to give a shape without an element type.
    if (type.kind == TypeKind::tensor && annotation.element == ElementType::unknown) return;
    if (type.kind != TypeKind::unknown) annotation.kind = type.kind;
    if (!type.inner.empty()) annotation.inner.resize(1);
    for (Annotation& inner : annotation.inner)
      write(inner, type.inner.empty() ? Type{} : type.inner[0], keep_rank);
    if (!type.inner.empty() && annotation.inner[0].kind == TypeKind::unknown) annotation = {};
    if (!type.shape && (!keep_rank || !annotation.dims)) return annotation.dims.reset();

    if (type.shape && (!annotation.dims || annotation.dims->size() != type.shape->size()))
      annotation.dims.emplace(type.shape->size());
    for (size_t axis = 0; AnnotatedDim & dim : *annotation.dims) {
      const Expr size = type.shape ? (*type.shape)[axis++] : kVaries;
      dim.value = size == kVaries ? std::nullopt : size.constant();
      dim.name = size.is_constant() ? "" : text_of(size);
    }
  }

  const std::string& text_of(Expr size) {
    const auto [entry, is_new] = texts_.try_emplace(size);
    if (!is_new) return entry->second;
    const Expr shown = spelled(size);
    return entry->second = shown.is_symbol() ? shown.atom()->name : to_string(shown);
  }

  const Analysis& analysis_;
  std::unordered_set<const Value*> frozen_;
  std::unordered_set<const Value*> disputed_;
  std::unordered_map<Expr, std::string, ExprHash> texts_;
  std::vector<StaleAnnotation> stale_;
};

}  // namespace

std::vector<StaleAnnotation> annotate(const Analysis& analysis) {
  std::vector<StaleAnnotation> stale = Annotator(analysis).run();
  hide_sizes_before_checks(analysis);
  if (analysis.spelling().has_hints()) mark_lookalikes(analysis.model());
  store_requirements(analysis);
  return stale;
}

}  // namespace shapewright
