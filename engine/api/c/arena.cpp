#include "engine/api/c/arena.h"

#include "engine/api/state.h"

struct sw_status {
  int code;
  const char* message;
  std::string storage = {};
};

namespace sw::c {
namespace {

/// It is never written to or freed, since there may be no memory for another.
sw_status* out_of_memory() {
  static const sw_status kStatus{SW_OUT_OF_MEMORY, "out of memory"};
  return const_cast<sw_status*>(&kStatus);
}

sw_status* make_status(int code, const char* message) noexcept try {
  auto* status = new sw_status{code, nullptr, message};
  status->message = status->storage.c_str();
  return status;
} catch (const std::bad_alloc&) {
  return out_of_memory();
}

template <class Handle, class Entry>
Entry* intern(std::unordered_map<const void*, Entry>& table, const Handle& handle, Arena* arena) {
  if (!handle) return nullptr;
  return &table.try_emplace(&detail::Access::target(handle), Entry{{}, handle, arena}).first->second;
}

}  // namespace

sw_status* current_status() noexcept try { throw; } catch (const std::bad_alloc&) {
  return out_of_memory();
} catch (const Cancelled& cancelled) {
  return make_status(SW_CANCELLED, cancelled.what());
} catch (const std::exception& error) {
  return make_status(SW_ERROR, error.what());
} catch (...) {
  return make_status(SW_ERROR, "a callback threw an exception of an unknown type");
}

const sw_value* Arena::keep(const Value& value) {
  const std::lock_guard lock(mutex_);
  return intern(values_, value, this);
}

const sw_node* Arena::keep(const Node& node) {
  const std::lock_guard lock(mutex_);
  return intern(nodes_, node, this);
}

sw_graph* Arena::keep(const Graph& subgraph) {
  const std::lock_guard lock(mutex_);
  return intern(subgraphs_, subgraph, this);
}

sw_dim Arena::keep(const Dim& dim) {
  if (const auto number = dim.constant()) return {nullptr, *number};
  const std::lock_guard lock(mutex_);
  const char* printed = keep(dim.to_string());
  for (auto [entry, end] = expressions_.equal_range(printed); entry != end; ++entry) {
    if (entry->second.dim == dim) return {&entry->second, 0};
  }
  return {&expressions_.emplace(printed, sw_expression{{}, dim, this, printed})->second, 0};
}

/// A string's characters are aligned for a pointer, whether they lie in it or on the heap.
const void* Arena::keep_bytes(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  return bytes_.emplace(bytes).first->c_str();
}

std::optional<sw_attribute> Arena::attribute_of(const Attribute& attribute) {
  // The kinds are numbered in the order of the variant.
  sw_attribute result{keep(attribute.name), static_cast<int>(attribute.data.index()) + 1, nullptr, 1};
  static_assert(std::variant_size_v<Attribute::Data> == SW_ATTRIBUTE_DIMS);
  const auto fill = [&]<class T>(const T& data) {
    if constexpr (std::is_arithmetic_v<T>) {
      result.data = keep_array(std::vector{data});
    } else if constexpr (std::is_same_v<T, Tensor>) {
      result.data = tensors_.emplace_back(data.to_dlpack()).get();
    } else if constexpr (std::is_same_v<T, Graph>) {
      result.data = keep(data);
    } else if constexpr (std::is_same_v<T, std::string>) {
      result.data = keep(data);
      result.count = data.size();
    } else {
      result.data = keep_each(data);
      result.count = data.size();
    }
  };
  try {
    std::visit(fill, attribute.data);
  } catch (const Error&) {  // DLPack has no type for the tensor
    return std::nullopt;
  }
  return result;
}

std::span<const sw_attribute> Arena::keep_attributes(const void* key,
                                                     const std::vector<Attribute>& attributes) {
  const std::lock_guard lock(mutex_);
  if (const auto found = attributes_.find(key); found != attributes_.end()) return found->second;
  std::vector<sw_attribute> list;
  for (const Attribute& attribute : attributes) {
    if (const auto kept = attribute_of(attribute)) list.push_back(*kept);
  }
  return attributes_[key] = std::move(list);
}

Dim dim_of(sw_dim dim) {
  return dim.expression ? required(dim.expression, "expression").dim : Dim(dim.value);
}

std::vector<Dim> dims_of(const sw_dim* first, size_t count, const char* name) {
  std::vector<Dim> list;
  for (const sw_dim dim : array(first, count, name)) list.push_back(dim_of(dim));
  return list;
}

}  // namespace sw::c

const char* sw_version() { return sw::version(); }
int sw_status_code(const sw_status* status) { return status ? status->code : SW_OK; }
const char* sw_status_message(const sw_status* status) { return status ? status->message : ""; }
sw_status* sw_status_create(const char* message) {
  return sw::c::make_status(SW_ERROR, sw::c::text_or_empty(message));
}

void sw_status_free(sw_status* status) {
  if (status != sw::c::out_of_memory()) delete status;
}
