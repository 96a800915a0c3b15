#include "tools/python/binding/keywords.h"

namespace sw::python {

void bind_targets(nb::module_& /*module*/) {}

}  // namespace sw::python
