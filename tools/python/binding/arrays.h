// NumPy's arrays of plain numbers to and from an executor, without the cost of Python code for each.
#pragma once

#include <nanobind/nanobind.h>

#include "shapewright/run.h"

namespace sw::python {

/// The outputs by name, or None unless each input is a NumPy array of plain numbers in C order. An output of
/// another kind is what `convert` makes of its tensor.
nanobind::object run_arrays(Executor& executor, nanobind::handle inputs, nanobind::handle numpy,
                            nanobind::handle convert);

}  // namespace sw::python
