#include "engine/formats/files/file_limits.h"
#include "engine/formats/text/text_syntax.h"
#include "solver/expr/words.h"

namespace shapewright {
namespace {

ElementType parse_element(Scanner& in) {
  const std::string_view word = in.peek_word();
  const std::optional<ElementType> element = parse_element_type(word);
  if (!element) in.fail_expecting("a type such as float32 or int64");
  in.accept_word(word);
  return *element;
}

AnnotatedDim parse_dim(Scanner& in) {
  AnnotatedDim dim;
  const size_t start = in.offset();
  if (in.peek() == '"') {
    dim.name = in.string();
  } else if (std::string text = in.bare_dim(); text.find_first_not_of("-0123456789") == std::string::npos) {
    dim.value = as_number(text);
    if (!dim.value) throw PlacedError("the dimension " + text + " is no integer of 64 bits", start);
  } else if (text != "?") {
    dim.name = std::move(text);
  }
  dim.unparsed = in.unparsed();
  return dim;
}

void parse_tensor_type(Scanner& in, Annotation& annotation) {
  annotation.element = parse_element(in);
  if (!in.accept('[')) return;
  std::vector<AnnotatedDim>& dims = annotation.dims.emplace();
  in.list(']', [&] { dims.push_back(parse_dim(in)); });
}

std::string print_tensor_type(const Annotation& annotation, bool with_unparsed) {
  if (!annotation.dims) return to_string(annotation.element);
  std::string dims;
  for (const AnnotatedDim& dim : *annotation.dims) {
    if (!dims.empty()) dims += ", ";
    dims += dim.value ? std::to_string(*dim.value) : dim.name.empty() ? "?" : spell_dim(dim.name);
    if (with_unparsed) dims += spell_unparsed(dim.unparsed);
  }
  return to_string(annotation.element) + "[" + dims + "]";
}

TypeKind parse_kind(Scanner& in) {
  if (in.accept('?')) return TypeKind::unknown;
  if (in.accept_word("sequence")) return TypeKind::sequence;
  if (in.accept_word("optional")) return TypeKind::optional;
  if (in.accept_word("map")) return TypeKind::map;
  return in.accept_word("sparse") ? TypeKind::sparse_tensor : TypeKind::tensor;
}

}  // namespace

Annotation parse_type(Scanner& in, int depth) {
  if (depth > kDeepestNesting) in.fail(nesting_message());
  Annotation annotation;
  annotation.kind = parse_kind(in);
  if (annotation.kind == TypeKind::tensor) {
    parse_tensor_type(in, annotation);
  } else if (annotation.kind != TypeKind::unknown) {
    in.expect('<');
    if (annotation.kind == TypeKind::map) {
      annotation.element = parse_element(in);
      in.expect(',');
    }
    if (annotation.kind == TypeKind::sparse_tensor) {
      parse_tensor_type(in, annotation);
    } else {
      annotation.inner.push_back(parse_type(in, depth + 1));
    }
    in.expect('>');
  }
  annotation.unparsed = in.unparsed();
  return annotation;
}

std::string print_type(const Annotation& annotation, bool with_unparsed) {
  const std::string inner = annotation.inner.empty() ? "?" : print_type(annotation.inner[0], with_unparsed);
  std::string text;
  switch (annotation.kind) {
    case TypeKind::unknown: text = "?"; break;
    case TypeKind::tensor: text = print_tensor_type(annotation, with_unparsed); break;
    case TypeKind::sparse_tensor:
      text = "sparse<" + print_tensor_type(annotation, with_unparsed) + ">";
      break;
    case TypeKind::sequence: text = "sequence<" + inner + ">"; break;
    case TypeKind::optional: text = "optional<" + inner + ">"; break;
    case TypeKind::map: text = "map<" + to_string(annotation.element) + ", " + inner + ">"; break;
  }
  return with_unparsed ? text + spell_unparsed(annotation.unparsed) : text;
}

}  // namespace shapewright
