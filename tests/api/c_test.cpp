// The C interface. examples/c shows that it is C, and surface_test.py calls every function with nothing.
#include <dlpack/dlpack.h>

#include <array>
#include <catch2/catch.hpp>
#include <memory>

#include "shapewright/c_run.h"

using Catch::Contains;

namespace {

/// Empty for success.
std::string failure(sw_status* status) {
  std::string message = sw_status_message(status);
  sw_status_free(status);
  return message;
}

void ok(sw_status* status) { REQUIRE_THAT(failure(status), Catch::Equals("")); }

template <class T>
T sized() {
  T value{};
  value.size = sizeof value;
  return value;
}

DLManagedTensor vector_of(std::vector<int64_t>& values, int64_t& length, int64_t* stride = nullptr) {
  return {{values.data(), {kDLCPU, 0}, 1, {kDLInt, 64, 1}, &length, stride, 0}, nullptr, nullptr};
}

/// A graph with the input `x: int64[n]`.
struct Builder {
  explicit Builder(const sw_context* context = nullptr) {
    auto options = sized<sw_graph_options>();
    options.context = context;
    ok(sw_graph_create(&options, &graph));
    owner.reset(graph);
    ok(sw_graph_input(graph, "x", SW_INT64, std::array{"n"}.data(), 1, &x));
  }

  sw_status* add(const char* op, const std::vector<const sw_value*>& inputs,
                 const std::vector<sw_attribute>& attributes = {}) {
    const sw_node_info node{
        sizeof node, op,      inputs.data(), inputs.size(), attributes.data(), attributes.size(), nullptr,
        1,           nullptr, nullptr,       nullptr};
    return sw_graph_add(graph, &node, &last);
  }

  sw_value_info describe_last() const {
    auto info = sized<sw_value_info>();
    ok(sw_value_describe(last, &info));
    return info;
  }

  std::vector<int64_t> run_last(const DLManagedTensor& input) const {
    ok(sw_graph_output(graph, last, "y"));
    sw_executor* executor = nullptr;
    ok(sw_executor_create(graph, nullptr, &executor));
    DLManagedTensor* output = nullptr;
    ok(sw_executor_run(executor, std::array{"x"}.data(), std::array{&input}.data(), 1, &output, 1));
    sw_executor_free(executor);
    const auto* first = static_cast<const int64_t*>(output->dl_tensor.data);
    std::vector<int64_t> result(first, first + output->dl_tensor.shape[0]);
    output->deleter(output);
    return result;
  }

  std::unique_ptr<sw_graph, void (*)(sw_graph*)> owner{nullptr, sw_graph_free};
  sw_graph* graph = nullptr;
  const sw_value* x = nullptr;
  const sw_value* last = nullptr;
};

std::string text(sw_dim dim) {
  const char* printed = nullptr;
  if (dim.expression) ok(sw_dim_text(dim, &printed));
  return printed ? printed : std::to_string(dim.value);
}

sw_status* above_shape(void* /*user*/, const sw_call_info* /*info*/, sw_shape_call* call) {
  int element = 0;
  const sw_dim* shape = nullptr;
  size_t rank = 0;
  sw_dim count{};
  if (sw_status* status = sw_shape_call_input(call, 0, &element, &shape, &rank)) return status;
  if (rank != 1) return sw_status_create("it takes a vector");
  if (sw_status* status = sw_shape_call_data_size(call, shape, &count)) return status;
  return sw_shape_call_set_output(call, 0, element, &count, 1);
}

/// The elements above the attribute.
sw_status* above_kernel(void* /*user*/, const sw_call_info* info, sw_kernel_call* call) {
  const DLTensor& input = info->inputs[0]->dl_tensor;
  const auto* first = static_cast<const int64_t*>(input.data);
  std::vector<int64_t> kept(first, first + input.shape[0]);
  std::erase_if(
      kept, [&](int64_t value) { return value <= *static_cast<const int64_t*>(info->attributes[0].data); });
  const int64_t count = std::ssize(kept);
  void* data = nullptr;
  if (sw_status* status = sw_kernel_call_output(call, 0, &count, 1, &data)) return status;
  std::ranges::copy(kept, static_cast<int64_t*>(data));
  return nullptr;
}

}  // namespace

TEST_CASE("C: a node is described as it was added, and its sizes can be reasoned about") {
  Builder b;
  const int64_t axis = -1;
  ok(b.add("Concat", {b.x, b.x}, {{"axis", SW_ATTRIBUTE_INT, &axis, 1}}));
  const sw_value_info value = b.describe_last();
  CHECK(text(value.shape[0]) == "2 * n");
  auto node = sized<sw_node_info>();
  ok(sw_node_describe(value.producer, &node));
  CHECK(std::string(node.op) == "Concat");
  CHECK((node.inputs[1] == b.x && node.outputs[0] == b.last));
  CHECK(*static_cast<const int64_t*>(node.attributes[0].data) == -1);

  sw_dim claim{};
  auto proof = sized<sw_proof>();
  ok(sw_dim_apply(value.shape[0], ">", {nullptr, 0}, &claim));
  ok(sw_graph_prove(b.graph, claim, &proof));
  REQUIRE(proof.verdict == SW_REFUTED);
  CHECK((std::string(proof.counterexample[0].name) == "n" && proof.counterexample[0].value == 0));
  ok(sw_graph_assume(b.graph, claim));
  ok(sw_graph_prove(b.graph, claim, &proof));
  CHECK(proof.verdict == SW_PROVED);
}

TEST_CASE("C: a custom op with a size that depends on data runs on a strided input") {
  sw_context* context = nullptr;
  ok(sw_context_create(&context));
  const sw_custom_op op{sizeof op, "test.Above", above_shape, above_kernel, nullptr};
  ok(sw_context_add_op(context, &op));
  Builder b(context);
  sw_context_free(context);
  ok(b.add("test.Unknown", {b.x}));
  ok(b.add("test.Above", {b.last}));
  CHECK(b.describe_last().rank == -1);
  ok(b.add("Size", {b.x}));
  CHECK_THAT(failure(b.add("test.Above", {b.last})), Contains("(Above): it takes a vector"));

  const int64_t limit = 2;
  ok(b.add("test.Above", {b.x}, {{"limit", SW_ATTRIBUTE_INT, &limit, 1}}));
  std::vector<int64_t> values{1, 9, 5, 9, 2, 9, 7};
  int64_t length = 4;
  int64_t stride = 2;
  CHECK(b.run_last(vector_of(values, length, &stride)) == std::vector<int64_t>{5, 7});
}

TEST_CASE("C: a tensor with a deleter is taken over, and freed once") {
  std::vector<int64_t> values{10, 20};
  int64_t length = 2;
  int freed = 0;
  DLManagedTensor weight = vector_of(values, length);
  weight.manager_ctx = &freed;
  weight.deleter = [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); };
  {
    Builder b;
    ok(sw_graph_constant(b.graph, nullptr, &weight, &b.last));
    ok(b.add("Add", {b.x, b.last}));
    CHECK(b.run_last(vector_of(values, length)) == std::vector<int64_t>{20, 40});
    CHECK(freed == 0);
  }
  CHECK(freed == 1);
}

TEST_CASE("C: an optimized graph outlives its source, and a callback cancels") {
  Builder b;
  ok(b.add("Neg", {b.x}));
  ok(sw_graph_output(b.graph, b.last, "y"));
  sw_graph* better = nullptr;
  auto options = sized<sw_optimize_options>();
  options.progress = [](void*, const char*, size_t, size_t) { return 0; };
  sw_status* status = sw_optimize(b.graph, &options, nullptr, &better);
  CHECK(sw_status_code(status) == SW_CANCELLED);
  sw_status_free(status);
  ok(sw_optimize(b.graph, nullptr, nullptr, &better));
  b.owner.reset(better);
  const sw_value* found = nullptr;
  ok(sw_graph_find(better, "y", &found));
  ok(sw_value_origin(found, &found));
  CHECK(found == b.last);
  CHECK(std::string(b.describe_last().name) == "y");
}

TEST_CASE("C: the type of an unknown op can be stated") {
  Builder builder;
  const std::array shape{"n", "2"};
  const sw_stated_output stated{"pairs", SW_FLOAT32, shape.data(), 2};
  auto node = sized<sw_node_info>();
  node.op = "test.Pairs";
  node.inputs = &builder.x;
  node.input_count = 1;
  node.stated = &stated;
  ok(sw_graph_add(builder.graph, &node, &builder.last));
  const sw_value_info info = builder.describe_last();
  CHECK(std::string(info.name) == "pairs");
  CHECK(info.element == SW_FLOAT32);
  REQUIRE(info.rank == 2);
  CHECK(info.shape[1].value == 2);
}

TEST_CASE("C: two graphs are checked on the caller's arrays, and a warning is handed on") {
  Builder same;
  Builder absolute;
  ok(sw_graph_output(same.graph, same.x, "y"));
  ok(absolute.add("Abs", {absolute.x}));
  ok(sw_graph_output(absolute.graph, absolute.last, "y"));
  size_t compared = 0;
  ok(sw_check(same.graph, absolute.graph, nullptr, &compared));  // random integers are 0 or 1
  CHECK(compared > 0);

  std::vector<int64_t> values{3, -4};
  int64_t length = 2;
  const DLManagedTensor array = vector_of(values, length);
  const std::array arrays{&array};
  const std::array names{"x"};
  auto options = sized<sw_check_options>();
  options.names = names.data();
  options.arrays = arrays.data();
  options.array_count = 1;
  CHECK_THAT(failure(sw_check(same.graph, absolute.graph, &options, nullptr)),
             Contains("output 'y' changes"));

  ok(same.add("test.Unknown", {same.x}));
  ok(sw_graph_output(same.graph, same.last, "z"));
  const char* const* warnings = nullptr;
  size_t count = 0;
  ok(sw_graph_warnings(same.graph, &warnings, &count));
  REQUIRE(count == 1);
  CHECK_THAT(warnings[0], Contains("'z' has no known type"));
}

TEST_CASE("C: a struct may be shorter or longer than this version's") {
  struct Later {
    sw_graph_options known;
    int64_t added;
  } later{{sizeof later, nullptr, 13, nullptr, nullptr, 0}, 0};
  const auto opset_with = [&](size_t size) {
    later.known.size = size;
    sw_graph* graph = nullptr;
    int64_t version = 0;
    if (failure(sw_graph_create(&later.known, &graph)).empty()) ok(sw_graph_opset(graph, "", &version));
    sw_graph_free(graph);
    return version;
  };
  CHECK(opset_with(sizeof later) == 13);
  CHECK(opset_with(offsetof(sw_graph_options, opset)) == 18);
  CHECK(opset_with(0) == 0);
  later.added = 1;
  CHECK(opset_with(sizeof later) == 0);

  Builder b;
  sw_value_info info{offsetof(sw_value_info, element), nullptr, 77, 77, nullptr, nullptr, 0, nullptr};
  ok(sw_value_describe(b.x, &info));
  CHECK((std::string(info.name) == "x" && info.element == 77));
}

TEST_CASE("C: misuse is a status") {
  Builder b;
  const Builder other;
  CHECK_THAT(failure(b.add("Neg", {other.x})), Contains("another graph"));
  CHECK_THAT(failure(b.add("Neg", {reinterpret_cast<const sw_value*>(b.graph)})),
             Contains("not a handle of that type"));
  CHECK_THAT(failure(b.add("Neg", {b.x}, {{"a", 99, &b, 1}})), Contains("not a kind of attribute"));
  CHECK_THAT(failure(sw_graph_input(b.graph, "z", 1234, nullptr, 0, &b.last)), Contains("element type"));
  CHECK_THAT(failure(sw_graph_input(b.graph, "z", SW_INT64, nullptr, 2, &b.last)),
             Contains("`shape` is NULL"));
}
