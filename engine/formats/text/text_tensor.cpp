
#include <fmt/core.h>

#include <boost/algorithm/hex.hpp>
#include <cstring>

#include "engine/formats/files/file_limits.h"
#include "engine/formats/onnx/wire.h"
#include "engine/formats/tensor_data.h"
#include "engine/formats/text/text_number.h"
#include "engine/formats/text/text_syntax.h"
#include "engine/ir/absent_data.h"

namespace shapewright {
namespace {

constexpr int64_t kLargestShort = 8;
constexpr int64_t kLargestNotElided = 16;
constexpr int64_t kLargestInDecimal = 256;

/// A tensor of that type without data, if the type is complete.
std::optional<Tensor> tensor_of(const Annotation& type) {
  if (type.kind != TypeKind::tensor || !type.dims) return std::nullopt;
  Tensor tensor;
  tensor.element = type.element;
  for (const AnnotatedDim& dim : *type.dims) {
    if (!dim.value) return std::nullopt;
    tensor.dims.push_back(*dim.value);
  }
  return tensor;
}

Tensor parse_complete_type(Scanner& in, const Annotation& declared) {
  const size_t start = in.offset();
  std::optional<Tensor> tensor = tensor_of(in.peek() == '{' ? declared : parse_type(in));
  if (!tensor)
    throw PlacedError("a tensor needs a type with constant dimensions, as in float32[2]{1, 2}", start);
  return std::move(*tensor);
}

/// Reads numbers up to `close`, and returns their bytes.
std::string parse_numbers(Scanner& in, ElementType element, char close) {
  std::string bytes;
  const auto parse_one = [&] {
    const size_t start = in.offset();
    const std::string_view number = in.number();
    if (!is_readable(element)) {
      throw PlacedError(fmt::format("the data of {} is written as a string", to_string(element)), start);
    }
    const std::optional<uint64_t> bits = parse_number(number, element);
    if (!bits) throw PlacedError(fmt::format("{} is no value of {}", number, to_string(element)), start);
    bytes.append(reinterpret_cast<const char*>(&*bits), bit_width(element) / 8);
  };
  if (close == '\0') {
    parse_one();
  } else {
    in.list(close, parse_one);
  }
  return bytes;
}

Tensor parse_short(Scanner& in, ElementType declared) {
  const bool is_list = in.accept('[');
  const size_t start = in.offset();
  Tensor tensor;
  tensor.element = ElementType::int64;
  while (in.at_number()) {
    if (const ElementType implied = implied_type(in.number()); implied != ElementType::int64) {
      tensor.element = implied;
    }
    if (!is_list || !in.accept(',')) break;
  }
  if (is_readable(declared)) tensor.element = declared;
  in.rewind(start);
  adopt_data(tensor, parse_numbers(in, tensor.element, is_list ? ']' : '\0'));
  if (is_list) tensor.dims = {std::ssize(tensor.bytes) * 8 / bit_width(tensor.element)};
  return tensor;
}

void parse_data(Scanner& in, Tensor& tensor) {
  in.expect('{');
  const size_t start = in.offset();
  if (in.peek() == '.' && in.number() == "...") {
    throw PlacedError("the data was left out when this text was printed, so it cannot be read back", start);
  }
  in.rewind(start);
  if (tensor.element == ElementType::string)
    return in.list('}', [&] { tensor.strings.push_back(in.string()); });
  if (in.peek() == '"') {
    try {
      adopt_data(tensor, boost::algorithm::unhex(in.string()));
    } catch (const boost::algorithm::hex_decode_error&) {
      throw PlacedError("the string must be pairs of hexadecimal digits", start);
    }
    return in.expect('}');
  }
  std::string bytes = parse_numbers(in, tensor.element, '}');
  if (bytes.empty() || std::ssize(bytes) != bit_width(tensor.element) / 8) {
    return adopt_data(tensor, std::move(bytes));
  }
  const std::span<std::byte> data = expand_data(tensor);
  if (bytes.find_first_not_of('\0') == std::string::npos) return;
  for (size_t at = 0; at < data.size(); at += bytes.size())
    std::memcpy(&data[at], bytes.data(), bytes.size());
}

Tensor parse_dense(Scanner& in, const Annotation& declared) {
  Tensor tensor;
  if (in.peek() == '[' || in.at_number()) {
    tensor = parse_short(in, declared.element);
  } else {
    tensor = parse_complete_type(in, declared);
    parse_data(in, tensor);
  }
  check_data(tensor);
  tensor.unparsed = in.unparsed();
  return tensor;
}

Literal parse_sparse(Scanner& in) {
  auto sparse = std::make_shared<SparseTensor>();
  Tensor whole = parse_complete_type(in, {});
  in.expect('{');
  sparse->values = parse_dense(in, {TypeKind::tensor, whole.element, {}, {}, {}});
  if (sparse->values.element != whole.element)
    in.fail("the values are not of type " + to_string(whole.element));
  in.expect(',');
  sparse->indices = parse_dense(in, {});
  in.expect('}');
  sparse->unparsed = in.unparsed();
  make_dense(*sparse, std::move(whole.dims));
  return {sparse->dense, sparse};
}

std::string print_elements(const Tensor& tensor) {
  std::string text;
  for (int64_t index = 0; index < tensor.size(); ++index) {
    if (index > 0) text += ", ";
    text +=
        tensor.element == ElementType::string ? quote(tensor.strings[index]) : print_number(tensor, index);
  }
  return text;
}

bool is_uniform(const Tensor& tensor) {
  const std::string_view bytes = as_chars(tensor.bytes);
  return is_readable(tensor.element) && tensor.size() > kLargestShort && bytes.size() <= kLargestExpansion &&
         bytes.starts_with(bytes.substr(bit_width(tensor.element) / 8));
}

std::string print_data(const Tensor& tensor, bool elide) {
  if (is_absent(tensor)) return "...";
  if (is_uniform(tensor)) return print_number(tensor, 0);
  if (elide && tensor.size() > kLargestNotElided) return "...";
  if (tensor.element == ElementType::string ||
      (is_readable(tensor.element) && tensor.size() <= kLargestInDecimal)) {
    return print_elements(tensor);
  }
  const std::string_view bytes = as_chars(tensor.bytes);
  std::string text(2 * bytes.size() + 2, '"');
  boost::algorithm::hex_lower(bytes.begin(), bytes.end(), text.begin() + 1);
  return text;
}

std::string print_dense(const Tensor& tensor, bool elide, const Annotation& declared) {
  const std::optional<Tensor> stated = tensor_of(declared);
  const bool is_declared = stated && stated->element == tensor.element && stated->dims == tensor.dims;
  return fmt::format("{}{{{}}}{}", is_declared ? "" : type_text(tensor), print_data(tensor, elide),
                     elide ? "" : spell_unparsed(tensor.unparsed));
}

}  // namespace

bool at_literal(Scanner& in) {
  const std::string_view word = in.peek_word();
  if (in.peek() == '[' || in.peek() == '{' || in.at_number() || word == "sparse") return true;
  if (!parse_element_type(word)) return false;
  const size_t start = in.offset();
  in.accept_word(word);
  const bool has_dims = in.peek() == '[' || in.peek() == '{';
  in.rewind(start);
  return has_dims;
}

Literal parse_literal(Scanner& in, const Annotation& declared) {
  const size_t start = in.offset();
  try {
    if (in.accept_word("sparse")) return parse_sparse(in);
    return {std::make_shared<const Tensor>(parse_dense(in, declared))};
  } catch (const PlacedError&) {
    throw;
  } catch (const Error& error) {
    throw PlacedError(error.what(), start);
  }
}

std::optional<std::string> print_short_literal(const Tensor& tensor) {
  if (tensor.dims.size() > 1 || tensor.size() > kLargestShort || !is_readable(tensor.element) ||
      is_absent(tensor))
    return std::nullopt;
  const ElementType implied = tensor.size() == 0 ? ElementType::int64 : implied_type(print_number(tensor, 0));
  if (implied != tensor.element) return std::nullopt;
  return tensor.dims.empty() ? print_elements(tensor) : "[" + print_elements(tensor) + "]";
}

std::string print_literal(const Literal& literal, bool elide, const Annotation& declared) {
  if (!literal.sparse || literal.sparse->dense != literal.dense)
    return print_dense(*literal.dense, elide, declared);
  const SparseTensor& sparse = *literal.sparse;
  return fmt::format("sparse {}{{{}, {}}}{}", type_text(*sparse.dense), print_dense(sparse.values, elide, {}),
                     print_dense(sparse.indices, elide, {}), elide ? "" : spell_unparsed(sparse.unparsed));
}

}  // namespace shapewright
