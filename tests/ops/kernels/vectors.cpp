#include "tests/ops/kernels/vectors.h"

#include <catch2/catch.hpp>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "engine/ops/concrete/datum.h"
#include "engine/ops/movement/slice_dialects.h"
#include "engine/ops/numbers/convert.h"

namespace shapewright {
namespace {

/// The exit status that CTest is told to report as skipped. Catch2 2 cannot skip a test.
constexpr int kSkipped = 77;

using Json = nlohmann::json;
using Integers = std::vector<int64_t>;

ElementType element_of(const Json& line) {
  return parse_element_type(line.value("dtype", "int64")).value_or(ElementType::unknown);
}

Tensor list_of(const Integers& values, ElementType element = ElementType::int64) {
  return make_integer_tensor(element, {std::ssize(values)}, values);
}

/// A list of the line's `dtype`, or nothing for null.
std::optional<Tensor> bounds(const Json& line, const char* key) {
  return line[key].is_null() ? std::nullopt : std::optional(list_of(line[key], element_of(line)));
}

Tensor counting_data(const Json& line) {
  const Integers dims = line["shape"];
  Integers values(std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies()));
  std::iota(values.begin(), values.end(), 0);
  return make_integer_tensor(ElementType::int32, dims, values);
}

Tensor stated_data(const Json& line) {
  if (is_integer(element_of(line)))
    return make_integer_tensor(element_of(line), line["shape"], line["data"].get<Integers>());
  const std::vector<double> values = line["data"];
  Tensor data;
  data.element = element_of(line);
  data.dims = line["shape"].get<Integers>();
  eval::convert(std::as_bytes(std::span(values)).data(), ElementType::float64, allocate_bytes(data),
                data.element, data.size());
  return data;
}

std::vector<Attribute> attributes(const Json& line, std::initializer_list<const char*> names) {
  std::vector<Attribute> found;
  for (const char* name : names) found.push_back({name, line[name].get<int64_t>()});
  return found;
}

Json elements_of(const Tensor& tensor) {
  Json elements = Json::array();
  for (int64_t index = 0; index < tensor.size(); ++index) {
    elements.push_back(is_float(tensor.element) ? Json(tensor.real(index)) : Json(tensor.integer(index)));
  }
  return elements;
}

void check_line(const Json& line, const Call& call, const Evaluate& evaluate) {
  if (line.contains("error")) {
    CHECK_THROWS_AS(evaluate(call), CannotRun);
    return;
  }
  try {
    const std::vector<Tensor> outputs = evaluate(call);
    for (size_t index = 0; index < outputs.size(); ++index) {
      CHECK(outputs[index].dims == line["out_shape"].get<Integers>());
      CHECK(elements_of(outputs[index]) == line[index == 0 ? "out" : "out_indices"]);
    }
  } catch (const CannotRun& refusal) {
    FAIL_CHECK(refusal.reason);
  }
}

void check_file(const char* file, Call (*make_call)(const Json&), const Evaluate& evaluate) {
  const char* stated = std::getenv("SHAPEWRIGHT_SHARED");
  const auto folder = std::filesystem::path(stated ? stated : SHAPEWRIGHT_SHARED) / "vectors";
  if (!std::filesystem::exists(folder)) {
    std::printf("skipped: there is no %s\n", folder.c_str());
    std::exit(kSkipped);
  }
  std::ifstream lines(folder / file);
  int count = 0;
  for (std::string text; std::getline(lines, text); ++count) {
    INFO(text);
    const Json line = Json::parse(text);
    check_line(line, make_call(line), evaluate);
  }
  CHECK(count > 0);
}

Call onnx_slice(const Json& line) {
  return Call{"",
              "Slice",
              {counting_data(line), bounds(line, "starts"), bounds(line, "ends"), bounds(line, "axes"),
               bounds(line, "steps")}};
}

Call tf_strided_slice(const Json& line) {
  return Call{
      kOwnDomain,
      kStridedSlice,
      {counting_data(line), bounds(line, "begin"), bounds(line, "end"), bounds(line, "strides")},
      attributes(line, {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"})};
}

Call numpy_slice(const Json& line) {
  std::array<Integers, 3> lists;
  std::array<int64_t, 3> absent{};
  for (size_t axis = 0; axis < line["slices"].size(); ++axis) {
    for (size_t part = 0; part < lists.size(); ++part) {
      const Json& bound = line["slices"][axis][part];
      lists[part].push_back(bound.is_null() ? 1 : bound.get<int64_t>());
      if (bound.is_null()) absent[part] |= int64_t{1} << axis;
    }
  }
  return Call{kOwnDomain,
              kStridedSlice,
              {counting_data(line), list_of(lists[0]), list_of(lists[1]), list_of(lists[2])},
              {{"begin_mask", absent[0]}, {"end_mask", absent[1]}}};
}

Call tf_slice_size(const Json& line) {
  return Call{kOwnDomain, kSizedSlice, {counting_data(line), bounds(line, "begin"), bounds(line, "size")}};
}

Call unravel_index(const Json& line) {
  const Json& indices = line["indices"];
  const Tensor given = indices.is_array()
                           ? list_of(indices)
                           : make_integer_tensor(ElementType::int64, {}, Integers{indices.get<int64_t>()});
  return Call{kOwnDomain, "UnravelIndex", {given, list_of(line["dims"])}};
}

Call gather_nd(const Json& line) {
  const Tensor indices =
      make_integer_tensor(ElementType::int64, line["indices_shape"], line["indices"].get<Integers>());
  return Call{"", "GatherND", {counting_data(line), indices}, attributes(line, {"batch_dims"})};
}

Call topk(const Json& line) {
  return Call{"",
              "TopK",
              {stated_data(line), list_of({line["k"].get<int64_t>()})},
              attributes(line, {"axis", "largest"}),
              2};
}

}  // namespace

Node& add_call(Model& model, const Call& call) {
  model.ir_version = 10;
  model.opsets = {{"", 18}, {std::string(kOwnDomain), 1}};
  if (!model.graph) model.graph = &model.new_region(nullptr);
  Node& node = model.new_node(*model.graph, nullptr, std::string(call.op), std::string(call.domain));
  node.attributes = call.attributes;
  for (const std::optional<Tensor>& input : call.inputs)
    add_input(node, input ? &model.new_value(*model.graph, model.unique_name("in")) : nullptr);
  while (node.outputs.size() < call.outputs)
    add_input(*model.graph->exit, &model.new_output(node, model.unique_name("out")));
  return node;
}

void check_vectors(const Evaluate& evaluate) {
  check_file("onnx_slice.jsonl", onnx_slice, evaluate);
  check_file("tf_strided_slice.jsonl", tf_strided_slice, evaluate);
  check_file("numpy_slice.jsonl", numpy_slice, evaluate);
  check_file("tf_slice_size.jsonl", tf_slice_size, evaluate);
  check_file("unravel_index.jsonl", unravel_index, evaluate);
  check_file("gather_nd.jsonl", gather_nd, evaluate);
  check_file("topk.jsonl", topk, evaluate);
}

}  // namespace shapewright
