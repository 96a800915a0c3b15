// The executor with a device: padding, waits, transfers, replay and errors.
#include "engine/runtime/cuda/geometry.h"
#include "tests/ops/kernels/vectors.h"
#include "tests/runtime/cuda/compared.h"

namespace shapewright::exec {
namespace {

std::string transfers_of(const DeviceProfile& profile) {
  std::string text;
  for (const Transfer& transfer : profile.transfers)
    text += (transfer.is_upload ? "+" : "-") + transfer.value->name;
  return text;
}

enum class Operands : uint8_t { constants, on_device, on_device_but_axes };

std::vector<Tensor> run_vector(Caller& caller, const Call& call, Operands operands, bool infers) try {
  Model model;
  const Node& node = add_call(model, call);
  Inputs inputs;
  for (size_t index = 0; const std::optional<Tensor>& tensor : call.inputs) {
    Value* value = node.inputs[index++];
    if (!tensor) continue;
    if ((operands == Operands::constants && index > 1) ||
        (operands == Operands::on_device_but_axes && node.is("Slice") && index == 4)) {
      value->initializer = std::make_shared<Tensor>(*tensor);
      model.graph->initializers.push_back(value);
      continue;
    }
    std::vector<AnnotatedDim> dims;
    for (const int64_t dim : tensor->dims) dims.push_back({dim, {}, {}});
    value->annotation = {TypeKind::tensor, tensor->element, dims, {}, {}};
    model.graph->inputs.push_back(value);
    inputs.push_back({value->name, Datum::of(*tensor)});
  }
  if (infers) const Analysis analysis(model);
  const Plan plan(model);
  Executor executor(plan, {.threads = 1, .device = caller.device});
  std::vector<Tensor> outputs;
  try {
    for (const NamedDatum& output : executor.run(caller.put_all(inputs), kStay))
      outputs.push_back(caller.get(output.datum));
  } catch (const Error& error) {
    CHECK(error.what() == on_cpu(plan, inputs).text);
    throw;
  }
  // The device did the work: the data never came to the host, nor did bounds that the device can read.
  const bool makes_some = !outputs[0].bytes.empty();
  for (const Transfer& transfer : executor.profile().device.transfers) {
    const bool needs_axes = operands == Operands::on_device && node.input(3) && node.is("Slice");
    CHECK((transfer.is_upload || !makes_some || needs_axes));
  }
  return outputs;
} catch (const Error& error) {
  throw CannotRun{error.what()};
}

TEST_CASE("the device gives what TensorFlow, ONNX Runtime and NumPy give, and refuses in the CPU's words",
          "[long][vectors]") {
  const Operands operands = GENERATE(Operands::constants, Operands::on_device, Operands::on_device_but_axes);
  CAPTURE(operands);
  Caller caller;
  int count = 0;
  // Inference tightens the bounds, but is most of the time.
  check_vectors([&](const Call& call) { return run_vector(caller, call, operands, ++count % 8 == 0); });
}

TEST_CASE("top-k with a k from the data, and all that follows it, wait once, for the results' sizes") {
  const std::string tail = GENERATE(
      "y = Slice(rows, [0], k, [0])", "size = Shape(best); y = Slice(rows, [1], size, [0], [2])",
      "y = Gather(rows, at)", "column = Unsqueeze(at, [1]); y = GatherND(rows, column)",
      "column = Unsqueeze(at, [1]); y = GatherElements(rows, column)",
      "q = Div(at, [2]); plus = Add(q, [1]); y = Mod(at, plus)", "y = shapewright.UnravelIndex(at, [3, 4])",
      "y = Softmax(best)", "y = Slice(best, [-1], [-99], [0], [-2])",
      "picked = Gather(rows, at); column = Unsqueeze(best, [1]); y = Concat(picked, column, axis=1)",
      "picked = Gather(rows, at); turned = Transpose(picked); y = Mul(turned, best)",
      "picked = Gather(rows, at); y = ReduceMax(picked, [1], keepdims=0)",
      "picked = Gather(rows, at); y = Slice(picked, [1], [3], [1])",
      "picked = Gather(rows, at); y, _ = TopK(picked, [2])",
      "some = Slice(order, [0], k); y = Gather(rows, some)", "y = Size(best)", "y = Reshape(best, [-1, 1])",
      "column = Unsqueeze(best, [1]); y = Expand(column, [2, 1, 3])", "y = CastLike(at, best)",
      "picked = Gather(rows, at); y = ArgMax(picked, axis=1)",
      "column = Unsqueeze(best, [1]); y = Mul(column, best)");
  CAPTURE(tail);
  Compared graph(R"((x: float32[n], rows: float32[n, 3], order: int64[n], least: float32[]) {
    above = Greater(x, least); ones = Cast(above, to=7); k = ReduceSum(ones); best, at = TopK(x, k)
    )" + tail + " return y, best }");
  const auto inputs_at = [](int64_t cut) {
    NamedDatum least = floats("least", {});
    const float value = static_cast<float>(cut) / 4;
    least.datum.tensor = make_tensor(ElementType::float32, {}, std::as_bytes(std::span(&value, 1)));
    return Inputs{floats("x", {9}, wave), floats("rows", {9, 3}),
                  integers("order", {9}, {8, 7, 6, 5, -4, 3, 2, 1, 0}), least};
  };
  graph.run(inputs_at(0));
  for (const int64_t cut : {-9, -2, 1, 3, 9}) {
    CAPTURE(cut);
    const DeviceProfile& profile = graph.run(inputs_at(cut));
    CHECK(profile.waits == 1);
    CHECK(profile.transfers.empty());
    CHECK(graph.executor.profile().segments == 1);
    CHECK(graph.executor.profile().prepared_segments == 0);
  }
}

TEST_CASE("an op that padding would mislead waits for the true size") {
  const std::string tail =
      GENERATE("y = ReduceSum(best)", "y = Concat(best, best, axis=0)", "y = Add(best, x)",
               "y = Gather(best, [-1])", "y = Squeeze(best)", "y = MatMul(best, best)",
               "y, _ = TopK(best, [1], largest=0)", "y = Pad(best, [1, 1])", "y = Expand(best, [5])",
               "y = ArgMin(best)", "other = Slice(x, k, [9]); y = Add(other, best)",
               "y = CumSum(best, 0, reverse=1)", "at = Cast(best, to=7); y = Gather(best, at)",
               "column = Unsqueeze(best, [1]); square = Sub(column, best); y = ReduceMax(square, [1])",
               "wide = Expand(best, [2, 1]); y = Reshape(wide, [-1, 2])",
               "wide = Expand(best, [2, 1]); y = Size(wide)", "y = Clip(x, best)", "y = Atan(best)");
  CAPTURE(tail);
  Compared graph("(x: float32[n], given: int64[1]) { k = Abs(given); best, _ = TopK(x, k) " + tail +
                 " return y }");
  for (const int64_t k : {0, 1, 2, 4, 5, 6}) {
    CAPTURE(k);
    graph.run({floats("x", {5}, wave), integers("given", {1}, {k})});
  }
}

TEST_CASE("a buffer for a size from the data has its proved bound") {
  const auto arena_with = [](const std::string& limit) {
    Compared graph("(x: float32[n, 256], given: int64[1]) { some = Max(given, [0]); k = Min(some, " + limit +
                   "); part = Slice(x, [0], k); y = Neg(part); return y }");
    graph.run({floats("x", {1000, 256}), integers("given", {1}, {7})});
    return graph.executor.profile().device_arena_bytes / 1024;
  };
  CHECK(arena_with("[10]") == 10);
  CHECK(arena_with("[5000]") == 1000);
}

TEST_CASE("a repeated run replays a graph, which serves only the addresses that it was recorded on") {
  Compared graph(R"((x: float32[b, s, 8]) {
    t = Transpose(x, perm=[0, 2, 1]); m = MatMul(x, t); p = Softmax(m); y = Tanh(p); return y })");
  const Inputs first{floats("x", {2, 5, 8}, wave)};
  const Inputs second{floats("x", {2, 5, 8}, [](double i) { return wave(i + 1); })};
  const std::array placed{graph.put_all(first), graph.put_all(second)};
  CHECK(graph.run(first, placed[0]).launches == 3);
  CHECK(graph.run(first, placed[0]).replays == 1);
  CHECK(graph.run(second, placed[1]).replays == 0);
  for (int round = 0; round < 4; ++round) {
    const DeviceProfile& profile = graph.run(round % 2 == 0 ? first : second, placed.at(round % 2));
    CHECK(std::array{profile.replays, profile.launches, profile.waits} == std::array<size_t, 3>{1, 0, 0});
  }
  const Datum kept = graph.executor.run(placed[0], kStay)[0].datum;
  graph.run(second, placed[1]);
  CHECK_THAT(numbers(graph.get(kept)), Catch::Approx(on_cpu(graph.plan, first).elements).epsilon(1e-4));
}

TEST_CASE("a chain of pointwise ops is one launch, and rounds where each op would") {
  Compared graph(R"((x: float32[n, 7], bias: float32[7]) {
    a = Add(x, bias); s = Sigmoid(a); m = Mul(a, s); h = Cast(m, to=10); w = Cast(h, to=1); d = Sub(m, w)
    y = Mul(d, 4096.0); return y, s })");
  CHECK(graph
            .run({floats("x", {9, 7}, [](double i) { return i / 2; }),
                  floats("bias", {7}, [](double i) { return 20 + i / 3; })})
            .launches == 1);
}

TEST_CASE("long rows are copied whole from any offset, with bounds that are constants or on the device") {
  Compared graph(R"((x: uint8[3, 333], from: int64[1], to: int64[1]) {
    fixed = Slice(x, [5], [330], [1]); moving = Slice(x, from, to, [1]); return fixed, moving })");
  Dims bytes(999);
  for (size_t index = 0; index < bytes.size(); ++index) bytes[index] = static_cast<int64_t>(index * 7 % 251);
  const NamedDatum x{"x", Datum::of(make_integer_tensor(ElementType::uint8, {3, 333}, bytes))};
  for (int64_t from = 0; from < 18; ++from)
    graph.run({x, integers("from", {1}, {from}), integers("to", {1}, {333 - from * from})});
}

TEST_CASE("a result whose size is data gets more room when it needs that, and keeps it") {
  Compared graph("(x: float32[n, 3]) { y = NonZero(x); return y }");
  const Inputs inputs{floats("x", {5000, 3}, wave)};
  graph.run({floats("x", {5000, 3}, [](double i) { return i == 77 ? 1.0 : 0; })});
  CHECK(graph.run(inputs).waits == 2);
  const DeviceProfile& profile = graph.run(inputs);
  CHECK(profile.waits == 1);
  CHECK(profile.transfers.empty());
}

TEST_CASE("an op without a device kernel runs on the CPU, between two transfers") {
  Compared graph("(x: float32[n]) { a = Neg(x); b = Atan(a); c = Sinh(b); y = Add(c, a); return y }");
  const Inputs inputs{floats("x", {7})};
  for (int round = 0; round < 3; ++round) CHECK(transfers_of(graph.run(inputs)) == "-a+c");
  CHECK(transfers_of(graph.run(inputs, inputs)) == "+x-a+c");
  const Tensor on_host = graph.executor.run(inputs)[0].datum.tensor;
  CHECK(transfers_of(graph.executor.profile().device) == "+x-a+c-y");
  CHECK_THAT(numbers(on_host), Catch::Approx(on_cpu(graph.plan, inputs).elements).epsilon(1e-4));
}

TEST_CASE("a size that the host can compute is never asked of the device") {
  Compared graph("(x: float32[n], k: int64[1]) { twice = Mul(k, [2]); y, _ = TopK(x, twice); return y }");
  const Inputs inputs{floats("x", {9}, wave), integers("k", {1}, {2})};
  const DeviceProfile& profile = graph.run(inputs, {graph.put(inputs[0]), inputs[1]});
  CHECK(profile.waits == 0);
  CHECK(profile.transfers.empty());
}

TEST_CASE("a loop's state stays on the device") {
  Compared graph(R"((x: float32[n], trips: int64[]) {
    y = Loop(trips, _, x, body=graph (i: int64[], go: bool[], before: float32[n]) {
      half = Mul(before, 0.5); after = Add(half, x); return go, after })
    return y })");
  const Inputs inputs{floats("x", {4}), integers("trips", {}, {9})};
  CHECK(graph.run(inputs, {graph.put(inputs[0]), inputs[1]}).transfers.empty());
}

TEST_CASE("bad data is reported as on the CPU, the first node first, even from a replayed graph") {
  Compared graph(R"((x: float32[n], at: int64[m]) {
    y = Gather(x, at) as pick; z = Div([12], at) as share; w = Atan(y); return w, z })");
  const NamedDatum stored = graph.put(integers("at", {2}, {1, 1}));
  const auto place = [&](const Dims& at) {  // at the one address
    graph.device->begin(nullptr);
    graph.device->upload(const_cast<std::byte*>(stored.datum.tensor.bytes.data()),
                         std::as_bytes(std::span(at)).data(), 16);
    graph.device->wait();
    graph.device->end();
    return NamedDatum(stored);
  };
  for (const Dims& at : {Dims{1, 2}, {2, -1}, {1, 1}, {0, -4}, {1, 0}, {7, 9}, {-3, 2}})
    graph.run({floats("x", {3}), integers("at", {2}, at)}, {floats("x", {3}), place(at)});
  CHECK_THROWS_WITH(graph.executor.run(graph.put_all({floats("x", {3}), integers("at", {2}, {0, -4})})),
                    "node 'pick' (Gather): index -4 is out of range for axis 0 of length 3");
}

TEST_CASE("the ops of detectors refuse bad data as the CPU does") {
  const std::string tail =
      GENERATE("y = RoiAlign(x, boxes, at)", "y = RoiAlign(x, far, [0, 0])",
               "all = Unsqueeze(boxes, [0]); y = NonMaxSuppression(all, float32[1, 1, 2]{1, 2}, [2], ratio)",
               "y = ScatterElements(ratio, at, float32[2]{5, 6})");
  CAPTURE(tail);
  Compared graph(R"((x: float32[1, 2, 3, 3], boxes: float32[2, 4], at: int64[2]) {
    first = Slice(at, [0], [1]); ratio = Cast(first, to=1); wide = Mul(ratio, 10000.0); far = Mul(boxes, wide)
    )" + tail + " return y }");
  for (const int64_t first : {0, 3, -1})
    graph.run({floats("x", {1, 2, 3, 3}, wave), floats("boxes", {2, 4}), integers("at", {2}, {first, 0})});
}

TEST_CASE("the ops of images take halves and doubles too") {
  const std::string type = GENERATE("10", "11");
  const std::string tail = GENERATE(
      "z = Conv(h, w, pads=[1, 0, 0, 1], strides=[2, 1])", "z = ConvTranspose(h, w, pads=[1, 0, 0, 1])",
      "z = MaxPool(h, kernel_shape=[2, 2])", "z = Resize(h, _, float32[4]{1, 1, 2, 2}, mode=\"linear\")");
  CAPTURE(type, tail);
  Compared graph("(x: float32[1, 2, 4, 5], f: float32[2, 2, 2, 2]) { h = Cast(x, to=" + type +
                 "); w = CastLike(f, h); " + tail + " y = Cast(z, to=1); return y }");
  CHECK(graph.run({floats("x", {1, 2, 4, 5}, wave), floats("f", {2, 2, 2, 2}, wave)}).transfers.empty());
}

TEST_CASE("of two updates of one place the last wins, as on the CPU") {
  Compared graph(
      "(x: float32[3, 2], at: int64[2, 1], new: float32[2, 2]) { y = ScatterND(x, at, new); return y }");
  const auto run = [&](const Dims& at) {
    return graph.run({floats("x", {3, 2}, wave), integers("at", {2, 1}, at), floats("new", {2, 2})});
  };
  run({2, 0});
  const DeviceProfile repeated = run({1, -2});
  CHECK(repeated.transfers.empty());
  CHECK(repeated.waits == 1);
  CHECK(graph.executor.profile().prepared_segments == 0);
  run({0, 3});
}

TEST_CASE("an input must be where it says it is") {
  Compared graph("(x: float32[n]) { y = Neg(x); return y }");
  Inputs inputs{floats("x", {3})};
  CHECK_THROWS_WITH(Executor(graph.plan).run(graph.put_all(inputs)), Contains("runs on the CPU"));
  inputs[0].datum.is_on_device = true;
  CHECK_THROWS_WITH(graph.executor.run(inputs), Contains("not on the one that the executor uses"));
}

TEST_CASE("empty tensors launch nothing") {
  Compared graph(R"((x: float32[n, 4]) {
    a = Neg(x); m = MatMul(a, float32[4, 2]{1}); s = Softmax(m); y, at = TopK(s, [1]); return y, at })");
  const DeviceProfile& profile = graph.run({floats("x", {0, 4})});
  CHECK(profile.launches + profile.replays + profile.transfers.size() == 0);
}

TEST_CASE("a slice of an input that is aligned only to its elements is copied in narrower units") {
  Compared graph("(x: float32[n, 8]) { y = Slice(x, [4], [8], [1]); return y }");
  const NamedDatum whole = floats("x", {25});
  std::array inputs{whole, graph.put(whole)};
  for (NamedDatum& input : inputs) {
    input.datum.tensor.dims = {3, 8};
    input.datum.tensor.bytes = input.datum.tensor.bytes.subspan(sizeof(float));
  }
  graph.run({inputs[0]}, {inputs[1]});
}

TEST_CASE("more work than the largest grid is all done, and long rows are reduced in parts", "[long]") {
  const int64_t count = gpu::kMostBlocks * gpu::kThreadsPerBlock + 1000;
  Compared graph(R"((x: uint8[1], many: float32[n, 0], rows: float32[m, 2]) {
    size = Shape(many, end=1); all = Expand(x, size); wide = Cast(all, to=6); total = ReduceSum(wide)
    each = ReduceMax(rows, [1]); mean = ReduceMean(each); return total, mean })");
  const NamedDatum one{"x", Datum::of(make_integer_tensor(ElementType::uint8, {1}, Dims{3}))};
  const Inputs inputs{one, floats("many", {count, 0}), floats("rows", {gpu::kMostBlocks + 5, 2}, wave)};
  graph.run(inputs);
}

TEST_CASE("offsets past 2^32 work") {
  constexpr int64_t kRow = (int64_t{1} << 30) + 3;
  Compared graph(R"((x: uint8[5, n], from: int64[1], at: int64[1, 2]) {
    fixed = Slice(x, [-2], [2000000000], [1]); picked = GatherND(x, at); moving = Slice(fixed, from, [5], [0])
    return fixed, picked, moving })");
  const std::shared_ptr<std::byte> memory = [&] {
    graph.device->begin(nullptr);
    auto made = graph.device->allocate(5 * kRow);
    REQUIRE(made);
    for (uint8_t row = 0; row < 5; ++row) {
      const std::array<uint8_t, 2> ends{row, static_cast<uint8_t>(10 + row)};
      graph.device->upload(made.get() + (row + 1) * kRow - 2, std::as_bytes(std::span(ends)).data(), 2);
      graph.device->wait();
    }
    graph.device->end();
    return made;
  }();
  const Datum x{
      TypeKind::tensor, {ElementType::uint8, {5, kRow}, {memory.get(), 5 * kRow}, memory, {}, {}}, {}, true};
  const auto outputs = graph.executor.run(
      Inputs{{"x", x}, graph.put(integers("from", {1}, {3})), integers("at", {1, 2}, {4, -1})});
  CHECK(numbers(outputs[0].datum.tensor) == Numbers{0, 10, 1, 11, 2, 12, 3, 13, 4, 14});
  CHECK(numbers(outputs[1].datum.tensor) == Numbers{14});
  CHECK(numbers(outputs[2].datum.tensor) == Numbers{3, 13, 4, 14});
}

TEST_CASE("a nest finds the offsets of an iteration on either side of 2^31 iterations") {
  const int64_t outer = GENERATE(as<int64_t>{}, 715'827, 715'828, int64_t{1} << 33);
  const std::array<Loop, 3> loops{{{outer, {1}}, {1000, {0, 1}}, {3, {0, 0, -1}}}};
  const auto nest = gpu::nest_of<3>(loops);
  for (const int64_t index : {int64_t{0}, int64_t{2999}, int64_t{3000}, outer * 1500 + 7, outer * 3000 - 1})
    CHECK(nest.at(index) == std::array{index / 3000, index / 3 % 1000, -(index % 3)});
}

}  // namespace
}  // namespace shapewright::exec
