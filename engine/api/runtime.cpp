#include "engine/api/runtime.h"

#include <dlfcn.h>

#include "engine/ir/error.h"

namespace sw::detail {

const Runtime& runtime() {
  // Found through our own run path. It is never closed, since its tensors may be let go of at any time.
  void* library = dlopen("libshapewright_run.so.0", RTLD_NOW | RTLD_LOCAL);
  const void* found = library ? dlsym(library, "_ZN2sw6detail8kRuntimeE") : nullptr;
  if (!found)
    throw Error("cannot load the executor, which is the component 'run': " + ir::printable(dlerror()));
  return *static_cast<const Runtime*>(found);
}

}  // namespace sw::detail
