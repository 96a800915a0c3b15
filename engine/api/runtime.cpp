#include "engine/api/runtime.h"

#include <dlfcn.h>

#include "engine/ir/error.h"

namespace sw::detail {

const Runtime& runtime() {
  std::string failures;
  // Beside the core library, or where the command's tree has its libraries. A run path would do the same, but
  // would slow the search for every other library at each start.
  for (const char* folder : {"$ORIGIN", "$ORIGIN/../lib", "$ORIGIN/../" SHAPEWRIGHT_LIBRARY_FOLDER}) {
    // It is never closed, since its tensors may be let go of at any time.
    void* library = dlopen((folder + std::string("/libshapewright_run.so.0")).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (const void* found = library ? dlsym(library, "_ZN2sw6detail8kRuntimeE") : nullptr)
      return *static_cast<const Runtime*>(found);
    failures += "\n  " + ir::printable(dlerror());
  }
  throw Error("cannot load the executor, which is the component 'run' of the same installation" + failures);
}

}  // namespace sw::detail
