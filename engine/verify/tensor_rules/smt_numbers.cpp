#include "engine/verify/tensor_rules/smt_numbers.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "engine/ops/context.h"

namespace shapewright::terms {
namespace {

int bits_of(ElementType type) { return type == ElementType::boolean ? 1 : bit_width(type); }

/// The bits of the exponent and of the significand.
const char* format_of(ElementType type) {
  switch (type) {
    case ElementType::float16: return "5 11";
    case ElementType::bfloat16: return "8 8";
    case ElementType::float32: return "8 24";
    default: return "11 53";
  }
}

std::string cast(const std::string& x, ElementType from, ElementType to) {
  if (from == to) return x;
  if (to == ElementType::boolean) {
    return fmt::format("(ite ({} {}) #b0 #b1)", is_float(from) ? "fp.isZero" : "= " + smt_number(0, from), x);
  }
  if (is_float(to)) {
    if (from == ElementType::boolean)
      return fmt::format("(ite (= {} #b1) {} {})", x, smt_number(1, to), smt_number(0, to));
    const bool is_unsigned = !is_float(from) && !is_signed_integer(from);
    return fmt::format("((_ to_fp{} {}) RNE {})", is_unsigned ? "_unsigned" : "", format_of(to), x);
  }
  // As in ONNX, the result is not laid down for a float out of range.
  if (is_float(from))
    return fmt::format("((_ fp.to_{}bv {}) RTZ {})", is_signed_integer(to) ? 's' : 'u', bits_of(to), x);
  if (bits_of(to) <= bits_of(from)) return fmt::format("((_ extract {} 0) {})", bits_of(to) - 1, x);
  return fmt::format("((_ {}_extend {}) {})", is_signed_integer(from) ? "sign" : "zero",
                     bits_of(to) - bits_of(from), x);
}

/// `{0}` and `{1}` are the operands, and `{2}` is 0. A null is not interpreted: which zero or which NaN a
/// float's maximum is, is not laid down.
struct Meaning {
  std::string_view function;
  const char* real;
  const char* floating;
  const char* with_sign;
  const char* without_sign;
};

constexpr Meaning kMeanings[] = {
    {"Add", "(+ {0} {1})", "(fp.add RNE {0} {1})", "(bvadd {0} {1})", "(bvadd {0} {1})"},
    {"Sub", "(- {0} {1})", "(fp.sub RNE {0} {1})", "(bvsub {0} {1})", "(bvsub {0} {1})"},
    {"Mul", "(* {0} {1})", "(fp.mul RNE {0} {1})", "(bvmul {0} {1})", "(bvmul {0} {1})"},
    {"Div", nullptr, "(fp.div RNE {0} {1})", "(bvsdiv {0} {1})", "(bvudiv {0} {1})"},
    {"Min", "(ite (< {0} {1}) {0} {1})", nullptr, "(ite (bvslt {0} {1}) {0} {1})",
     "(ite (bvult {0} {1}) {0} {1})"},
    {"Max", "(ite (< {0} {1}) {1} {0})", nullptr, "(ite (bvslt {0} {1}) {1} {0})",
     "(ite (bvult {0} {1}) {1} {0})"},
    {"Neg", "(- {0})", "(fp.neg {0})", "(bvneg {0})", nullptr},
    {"Abs", "(ite (< {0} {2}) (- {0}) {0})", "(fp.abs {0})", "(ite (bvslt {0} {2}) (bvneg {0}) {0})", "{0}"},
    {"Relu", "(ite (< {0} {2}) {2} {0})", "(ite (fp.lt {0} {2}) {2} {0})", "(ite (bvslt {0} {2}) {2} {0})",
     nullptr},
    {"Floor", nullptr, "(fp.roundToIntegral RTN {0})", nullptr, nullptr},
    {"Ceil", nullptr, "(fp.roundToIntegral RTP {0})", nullptr, nullptr},
    {"Round", nullptr, "(fp.roundToIntegral RNE {0})", nullptr, nullptr},
    {"And", nullptr, nullptr, nullptr, "(bvand {0} {1})"},
    {"Or", nullptr, nullptr, nullptr, "(bvor {0} {1})"},
    {"Not", nullptr, nullptr, nullptr, "(bvnot {0})"},
};

}  // namespace

std::string smt_sort(ElementType type) {
  if (type == ElementType::unknown) return "Real";
  return is_float(type) ? fmt::format("(_ FloatingPoint {})", format_of(type))
                        : fmt::format("(_ BitVec {})", bits_of(type));
}

std::string smt_number(double number, ElementType type) {
  if (is_float(type))
    return cast(fmt::format("((_ to_fp 11 53) #x{:016x})", std::bit_cast<uint64_t>(number)),
                ElementType::float64, type);
  if (!std::isfinite(number)) throw Undetermined{"a number is not finite"};
  if (type != ElementType::unknown) {
    const std::string magnitude = fmt::format("(_ bv{:.0f} {})", std::abs(number), bits_of(type));
    return number < 0 ? "(bvneg " + magnitude + ")" : magnitude;
  }
  // A double has at most so many decimals, so this is its very value.
  std::string digits = fmt::format("{:.1074f}", std::abs(number));
  digits.resize(std::max(digits.find_last_not_of('0'), digits.find('.') + 1) + 1);
  return number < 0 ? "(- " + digits + ")" : digits;
}

std::optional<std::string> smt_function(const std::string& function, std::span<const std::string> operands,
                                        ElementType from, ElementType to) {
  if (function == "Cast") return cast(operands[0], from, to);
  for (const Meaning& meaning : kMeanings) {
    if (meaning.function != function) continue;
    const char* form = from == ElementType::unknown ? meaning.real
                       : is_float(from)             ? meaning.floating
                       : is_signed_integer(from)    ? meaning.with_sign
                                                    : meaning.without_sign;
    if (form) return fmt::format(fmt::runtime(form), operands.front(), operands.back(), smt_number(0, from));
  }
  return std::nullopt;
}

}  // namespace shapewright::terms
