// What every C function does at its edge: checks pointers and handles, and turns exceptions into a status.
#pragma once

#include <dlpack/dlpack.h>

#include <algorithm>
#include <cstring>

#include "shapewright/c_run.h"
#include "shapewright/run.h"

namespace sw::c {

/// The first member of each handle, so that one of the wrong type is an error. The values are unlikely bytes.
enum class Tag : uint64_t {
  context = 0x5377'C0DE'A11C'E000,
  graph,
  value,
  node,
  expression,
  shape_call,
  kernel_call,
  executor,
  editor
};

template <Tag kOwn>
struct Tagged {
  static constexpr Tag kTag = kOwn;
  Tag tag = kOwn;
};

class Arena;

/// In a handler: the status of the exception. It is exported for the executor's library.
SW_API sw_status* current_status() noexcept;

template <class Work>
sw_status* guarded(const Work& work) noexcept try {
  work();
  return nullptr;
} catch (...) {
  return current_status();
}

template <class T>
T& required(T* pointer, const char* name) {
  if (!pointer) throw Error(std::string("`") + name + "` is NULL");
  if constexpr (requires { T::kTag; }) {
    if (pointer->tag != T::kTag) throw Error(std::string("`") + name + "` is not a handle of that type");
  }
  return *pointer;
}

inline const char* text(const char* pointer, const char* name) { return &required(pointer, name); }
inline const char* text_or_empty(const char* pointer) { return pointer ? pointer : ""; }
inline std::optional<std::string> optional_text(const char* pointer) {
  return pointer ? std::optional<std::string>(pointer) : std::nullopt;
}

template <class T>
std::span<T> array(T* first, size_t count, const char* name) {
  return {count > 0 ? &required(first, name) : nullptr, count};
}

template <class String = std::string>
std::vector<String> texts(const char* const* first, size_t count, const char* name) {
  std::vector<String> list;
  for (const char* entry : array(first, count, name)) list.emplace_back(text(entry, name));
  return list;
}

/// Hands the caller the text that `make` gives, for `sw_text_free`.
template <class Make>
sw_status* give_text(char** text, const Make& make) {
  return guarded([&] {
    char*& result = required(text, "text");
    result = strdup(make().c_str());
    if (!result) throw std::bad_alloc();
  });
}

/// How much of a struct that carries its size both sides know.
template <class T>
size_t known_size(const T* given, const char* name) {
  constexpr size_t kLargest = 4096;
  const size_t size = required(given, name).size;
  if (size < sizeof(size_t) || size > kLargest || size % sizeof(size_t) != 0)
    throw Error(std::string("set `") + name + "->size` to the size of the struct");
  return std::min(size, sizeof(T));
}

/// A caller that was built against a later version must not set what this one cannot honour.
template <class T>
T read_sized(const T* given, const char* name) {
  T result{};
  if (!given) return result;
  const size_t known = known_size(given, name);
  std::memcpy(&result, given, known);
  const auto* bytes = reinterpret_cast<const unsigned char*>(given);
  if (std::any_of(bytes + known, bytes + given->size, [](unsigned char byte) { return byte != 0; }))
    throw Error(std::string("`") + name + "` sets a field that this version of the library does not have");
  return result;
}

template <class T>
void write_sized(T* target, T filled, const char* name) {
  const size_t known = known_size(target, name);
  filled.size = target->size;
  std::memcpy(target, &filled, known);
}

inline Progress progress_of(sw_progress function, void* user) {
  if (!function) return nullptr;
  return
      [=](const char* stage, size_t done, size_t total) { return function(user, stage, done, total) != 0; };
}

/// The arrays are borrowed.
inline NamedTensors named_tensors(const char* const* names, const DLManagedTensor* const* tensors,
                                  size_t count) {
  const auto given = array(tensors, count, "inputs");
  NamedTensors list;
  for (std::string& name : texts(names, count, "names"))
    list.emplace_back(std::move(name), Tensor::from_dlpack(required(given[list.size()], "an input")));
  return list;
}

inline RunOptions run_options(const sw_run_options* options) {
  const sw_run_options given = read_sized(options, "options");
  const Device device = given.device == 0 ? Device::cpu : static_cast<Device>(given.device);
  return {given.threads, device, given.stream, progress_of(given.progress, given.user),
          static_cast<int>(std::min<size_t>(given.device_index, INT32_MAX))};
}

struct CallDeleter {
  void operator()(DLManagedTensor* tensor) const {
    if (tensor && tensor->deleter) tensor->deleter(tensor);
  }
};
using OwnedTensor = std::unique_ptr<DLManagedTensor, CallDeleter>;

}  // namespace sw::c

struct sw_graph : sw::c::Tagged<sw::c::Tag::graph> {
  sw::Graph graph;
  sw::c::Arena* arena;
  std::shared_ptr<sw::c::Arena> owned = {};  // null in a subgraph, which its arena owns
};
