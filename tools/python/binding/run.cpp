// The module `_run`, apart so that importing the package loads no BLAS.
#include "shapewright/run.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "tools/python/binding/progress.h"

namespace sw::python {
namespace {

Executor compile(const Graph& graph, int threads, bool on_cuda, uintptr_t stream, nb::handle progress) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Python's libraries hand a stream over as a number
  void* const queue = reinterpret_cast<void*>(stream);
  const RunOptions options{threads, on_cuda ? Device::cuda : Device::cpu, queue, progress_of(progress)};
  const nb::gil_scoped_release unlock;
  return Executor(graph, options);
}

}  // namespace
}  // namespace sw::python

NB_MODULE(_run, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace sw::python;
  nb::class_<sw::Executor>(module, "Executor")
      .def("fork", &sw::Executor::fork)
      .def("run", &sw::Executor::run, nb::call_guard<nb::gil_scoped_release>());
  module.def("compile", compile, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}
