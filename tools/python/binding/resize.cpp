#include "tools/python/binding/keywords.h"

namespace sw::python {

void bind_resize(nb::module_& /*module*/) {}

}  // namespace sw::python
