// Between the core library and the executor's. Loading oneDNN and the like takes longer than a whole
// `optimize`, so the core opens that library only when something is to run. Both are of one build.
#pragma once

#include "engine/formats/numpy/numpy_file.h"
#include "engine/ir/model.h"
#include "engine/ops/concrete/named_datum.h"
#include "shapewright/run.h"

namespace sw::detail {

namespace ir = ::shapewright;

/// An inferred copy, for the executor's library, which has no prover.
SW_API std::shared_ptr<ir::Model> inferred_copy(const Graph& graph, const Progress& progress);

/// A compiled model. Its functions throw the engine's errors.
class Runner {
 public:
  enum class Mode : uint8_t {
    plain,
    profiled,
    every_node,  // as another runtime would, also those whose results are known
    trial,  // the same for inputs that were made up, which may ask for any amount of memory and get little
  };

  virtual ~Runner() = default;
  /// The outputs are valid until the next run.
  virtual std::span<const ir::NamedDatum> run(std::span<const ir::NamedDatum> inputs) = 0;
  /// Where the time of the last run went, beside that of the one before.
  virtual std::string profile() const = 0;
};

struct Runtime {
  /// `model` is inferred, and must outlive the runner.
  std::unique_ptr<Runner> (*compile)(ir::Model& model, const RunOptions& options, Runner::Mode mode);
  decltype(&ir::read_npy) read_npy;
  decltype(&ir::read_npz) read_npz;
  decltype(&ir::write_npy) write_npy;
  decltype(&ir::write_npz) write_npz;
};

/// The executor's library defines it.
SW_API extern const Runtime kRuntime;
/// Opens that library. Throws Error.
const Runtime& runtime();

}  // namespace sw::detail
