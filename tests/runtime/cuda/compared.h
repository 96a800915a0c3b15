// A graph on the device of whichever module SHAPEWRIGHT_CUDA_MODULE names, or else of CUDA, beside the CPU.
#pragma once

#include <catch2/catch.hpp>
#include <cmath>
#include <cstdlib>

#include "engine/ir/error.h"
#include "tests/runtime/compiled.h"

namespace shapewright::exec {

using Catch::Contains;

/// A machine without a GPU ends the program with the status that CTest reports as skipped.
inline std::shared_ptr<Device> open_device() {
  try {
    return open_cuda();
  } catch (const Error& error) {
    const std::string message = error.what();
    if (!(Contains("NVIDIA driver") || Contains("`make cuda`")).match(message)) throw;
    std::printf("skipped: %s\n", error.what());
    std::exit(77);
  }
}

/// What a caller does with its own tensors.
struct Caller {
  NamedDatum put(NamedDatum input) {
    device->begin(nullptr);
    const Tensor stored = queue.store(input.datum.tensor.bytes);
    device->end();
    input.datum.tensor.bytes = stored.bytes;
    input.datum.tensor.owner = stored.owner;
    input.datum.is_on_device = true;
    return input;
  }

  Inputs put_all(Inputs inputs) {
    for (NamedDatum& input : inputs) input = put(input);
    return inputs;
  }

  Tensor get(const Datum& datum) const {
    REQUIRE(datum.is_on_device);
    Tensor tensor = datum.tensor;
    std::byte* bytes = allocate_bytes(tensor);
    REQUIRE(tensor.bytes.size() == datum.tensor.bytes.size());
    device->begin(nullptr);
    if (!tensor.bytes.empty()) device->download(bytes, datum.tensor.bytes.data(), tensor.bytes.size());
    device->wait();
    device->end();
    return tensor;
  }

  std::shared_ptr<Device> device = open_device();
  DeviceProfile profile;
  Queue queue{device, profile};
};

inline const RunOptions kStay{.outputs_on_device = true};

/// The outputs' types and elements, or the error.
struct Outcome {
  std::string text;
  Numbers elements;
};

template <class Fetch>
Outcome outcome_of(Executor& executor, const Inputs& inputs, const Fetch& fetch) try {
  Outcome outcome;
  for (const auto& [name, datum] : executor.run(inputs, kStay)) {
    outcome.text += to_string(type_of(datum));
    std::ranges::copy(numbers(fetch(datum)), std::back_inserter(outcome.elements));
  }
  return outcome;
} catch (const Error& error) {
  return {error.what(), {}};
}

inline Outcome on_cpu(const Plan& plan, const Inputs& inputs) {
  Executor executor(plan, {.threads = 1});
  return outcome_of(executor, inputs, [](const Datum& datum) { return datum.tensor; });
}

/// One graph, held to the CPU in each run.
struct Compared : Caller, Compiled {
  explicit Compared(const std::string& text) : Compiled(text, device) {}

  const DeviceProfile& run(const Inputs& inputs, const Inputs& placed) {
    const Outcome wanted = on_cpu(plan, inputs);
    const Outcome found = outcome_of(executor, placed, [&](const Datum& datum) { return get(datum); });
    CHECK(found.text == wanted.text);
    CHECK_THAT(found.elements, Catch::Approx(wanted.elements).epsilon(1e-4).margin(1e-5));
    return executor.profile().device;
  }
  const DeviceProfile& run(const Inputs& inputs) { return run(inputs, put_all(inputs)); }
};

inline double wave(double i) { return std::round(8 * std::sin(i * i)) / 8; }  // with ties

}  // namespace shapewright::exec
