// Compiling a graph and running it. This is the component `run`, which brings oneDNN with it.
#pragma once

#include "shapewright/graph.h"

namespace sw {

struct RunOptions {
  /// The most threads that one run uses; 0 for one for each core.
  int threads = 0;
  Device device = Device::cpu;
  /// On `cuda`: the `cudaStream_t` on which the inputs are ready and the work is queued.
  void* stream = nullptr;
  /// Is called between the stretches of a run, and on each trip of a loop.
  Progress progress = {};
  /// On `cuda`: which of the visible devices.
  int device_index = 0;
};

/// An output that may be longer on some axes than its result, which lies at the start of each.
struct PaddedTensor {
  std::string name;
  Tensor tensor;
  /// The result's dimensions, as int64 on the same device. All are -1 if the run met bad data.
  Tensor shape;
};

/// A graph compiled for all sizes, with the memory of its runs. One thread at a time may run it; give each
/// further thread a `fork`.
class SW_API Executor {
 public:
  /// Later changes to `graph` have no effect. Throws Error, naming them all, if ops have no kernel.
  explicit Executor(const Graph& graph, const RunOptions& options = {});
  Executor(Executor&& other) noexcept;
  Executor& operator=(Executor&& other) noexcept;
  ~Executor();

  /// Another executor of the same compiled graph.
  Executor fork() const;

  /// Checks the inputs against the graph's types and requirements, and gives its outputs, in order. The
  /// inputs are borrowed for the call. Each output has an owner, and may share bytes with an input that has.
  /// If any input is on the device, so are the outputs. If all of those inputs have owners, the work may
  /// still be queued on the stream, and the executor keeps the owners until it is done.
  NamedTensors run(const NamedTensors& inputs);
  /// The same, but on `cuda` it leaves all outputs there, and does not wait for their sizes or for errors.
  std::vector<PaddedTensor> run_padded(const NamedTensors& inputs);
  /// Whether that output of the last run shares its bytes with no weight, input or other output, so that
  /// whoever holds it may write to them.
  bool is_unshared(size_t output) const;

 private:
  struct Parts;
  explicit Executor(std::unique_ptr<Parts> parts);
  std::unique_ptr<Parts> parts_;
};

/// For an output on a device, of which `stream` may then read the result. If that is not the executor's
/// stream, letting go of the result waits for the device.
SW_API Tensor ready_on(const Tensor& output, void* stream);
/// A finished copy of an output on a device, on that device or the CPU.
SW_API Tensor copy_to(const Tensor& output, Device device);

struct RunFilesOptions {
  /// "FILE.npz", "NAME=FILE.npy", or "FILE.npy" for a graph with one input. Random if there are none.
  std::vector<std::string> inputs = {};
  /// The `.npz` file to write, or `.npy` for a single output.
  std::filesystem::path outputs = {};
  /// Runs twice, and shows where the second run's time goes.
  bool profile = false;
  RunOptions run = {};
};

/// One run from and to NumPy's files, which can hold sequences and optionals too. Gives lines for a person:
/// the outputs' types, and any profile. A program needs only the component `core` to call it, which loads
/// `run`.
SW_API std::string run_files(const Graph& graph, const RunFilesOptions& options = {});

}  // namespace sw
