// The module `_run`, apart so that importing the package loads none of its libraries.
#include "shapewright/run.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "tools/python/binding/arrays.h"
#include "tools/python/binding/progress.h"

namespace sw::python {
namespace {

void* stream_of(uintptr_t number) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Python's libraries hand a stream over as a number
  return reinterpret_cast<void*>(number);
}

/// `gpu` is -1 for the CPU.
Executor compile(const Graph& graph, int threads, int gpu, uintptr_t stream, nb::handle progress) {
  const RunOptions options{threads, gpu < 0 ? Device::cpu : Device::cuda, stream_of(stream),
                           progress_of(progress), std::max(gpu, 0)};
  const nb::gil_scoped_release unlock;
  return Executor(graph, options);
}

}  // namespace
}  // namespace sw::python

NB_MODULE(_run, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace sw::python;
  const auto unlocked = nb::call_guard<nb::gil_scoped_release>();
  nb::class_<sw::PaddedTensor>(module, "PaddedTensor")
      .def_ro("name", &sw::PaddedTensor::name)
      .def_ro("tensor", &sw::PaddedTensor::tensor)
      .def_ro("shape", &sw::PaddedTensor::shape);
  nb::class_<sw::Executor>(module, "Executor")
      .def("fork", &sw::Executor::fork)
      .def("run", &sw::Executor::run, unlocked)
      .def("run_arrays", run_arrays)
      .def("run_padded", &sw::Executor::run_padded, unlocked);
  module.def("ready_on",
             [](const sw::Tensor& output, uintptr_t stream) { return ready_on(output, stream_of(stream)); });
  module.def(
      "copy_to",
      [](const sw::Tensor& output, bool is_host) {
        return copy_to(output, is_host ? sw::Device::cpu : sw::Device::cuda);
      },
      unlocked);
  module.def("compile", compile, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}
