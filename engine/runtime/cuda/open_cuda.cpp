#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <cstdlib>
#include <filesystem>

#include "engine/ir/error.h"
#include "engine/runtime/cuda/device.h"

#define SHAPEWRIGHT_QUOTED(name) #name
#define SHAPEWRIGHT_NAME_OF(macro) SHAPEWRIGHT_QUOTED(macro)

namespace shapewright::exec {
namespace {

constexpr const char* kModule = "libshapewright-cuda.so";

/// The program or library that holds this code.
std::filesystem::path own_file() {
  Dl_info self{};
  void* map = nullptr;
  dladdr1(kModule, &self, &map, RTLD_DL_LINKMAP);
  const char* library = map ? static_cast<link_map*>(map)->l_name : "";
  std::error_code ignored;
  return std::filesystem::canonical(*library != 0 ? library : "/proc/self/exe", ignored);
}

std::filesystem::path find_module() {
  if (const char* stated = std::getenv("SHAPEWRIGHT_CUDA_MODULE"); stated && *stated != 0) return stated;
  const std::filesystem::path folder = own_file().parent_path();
  for (const auto& place : {folder, folder / "../lib", folder / ".." / SHAPEWRIGHT_LIBRARY_FOLDER}) {
    std::error_code ignored;
    if (std::filesystem::exists(place / kModule, ignored)) return place / kModule;
  }
  throw Error(
      fmt::format("cannot use CUDA: there is no {} in or beside {}; build it with `make cuda`, or for Python "
                  "install the wheel that `make cuda-wheel` builds",
                  kModule, printable(folder.string())));
}

}  // namespace

std::shared_ptr<Device> open_cuda(int ordinal) {
  // Never closed, because its memory may be let go of at any time.
  void* module = dlopen(find_module().c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module ? dlsym(module, SHAPEWRIGHT_NAME_OF(SHAPEWRIGHT_OPEN_DEVICE)) : nullptr;
  if (!entry) throw Error("cannot use CUDA: " + printable(dlerror()));
  return std::shared_ptr<Device>(reinterpret_cast<decltype(&SHAPEWRIGHT_OPEN_DEVICE)>(entry)(ordinal));
}

}  // namespace shapewright::exec
