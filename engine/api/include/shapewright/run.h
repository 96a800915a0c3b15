// Compiling a graph and running it. This is the component `run`, which brings BLAS with it.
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
  /// If any input is on the device, so are the outputs, and the work may still be queued on the stream.
  NamedTensors run(const NamedTensors& inputs);

 private:
  struct Parts;
  explicit Executor(std::unique_ptr<Parts> parts);
  std::unique_ptr<Parts> parts_;
};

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
