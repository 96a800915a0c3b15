// The libFuzzer target. `--parser=NAME` picks what the bytes are read as. Anything but a result or an Error
// is a fault, and a graph that is read is optimized and written too.
#include <cstdio>
#include <cstdlib>
#include <map>

#include "engine/formats/numpy/numpy_array.h"
#include "engine/ir/error.h"
#include "engine/verify/rules/rule.h"
#include "shapewright/optimize.h"
#include "solver/expr/pool.h"
#include "solver/expr/syntax.h"

namespace shapewright {
namespace {

void read_model(std::string_view bytes) {
  const sw::Graph result = sw::optimize(sw::Graph::from_bytes(std::string(bytes), {.lazy = true})).graph;
  result.to_bytes();
  result.to_text();
}

void read_rules(std::string_view bytes) { parse_rules(bytes, "my.rules"); }

void read_array(std::string_view bytes) { decode_npy({bytes, nullptr}); }

void read_expression(std::string_view bytes) {
  ExprPool pool;
  const Resolver resolve = [&](const Syntax& name) {
    const auto known = pool.find_symbol(name.text);
    return known ? *known : pool.new_symbol(name.text);
  };
  to_string(to_expr(parse_syntax(bytes), resolve));
}

using Parser = void (*)(std::string_view);

/// The first call, which is given the command line, decides.
Parser chosen_parser(std::span<char* const> arguments = {}) {
  static const Parser parser = [&] {
    // Formats that are told apart by content share a function, and differ in their seeds.
    const std::map<std::string_view, Parser> parsers{
        {"--parser=onnx", read_model},   {"--parser=text", read_model},
        {"--parser=tflite", read_model}, {"--parser=graphdef", read_model},
        {"--parser=rules", read_rules},  {"--parser=expression", read_expression},
        {"--parser=npy", read_array}};
    for (const char* argument : arguments) {
      if (const auto found = parsers.find(argument); found != parsers.end()) return found->second;
    }
    std::fputs("name a parser, as in --parser=onnx\n", stderr);
    std::exit(2);
  }();
  return parser;
}

}  // namespace
}  // namespace shapewright

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" [[gnu::visibility("default")]] int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  shapewright::chosen_parser({*arguments, static_cast<size_t>(*count)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    shapewright::chosen_parser()({reinterpret_cast<const char*>(data), size});
  } catch (const shapewright::Error&) {
  } catch (const shapewright::SyntaxError&) {
  } catch (const shapewright::ExprOverflow&) {
  } catch (const sw::Error&) {
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
