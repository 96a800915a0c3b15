// For the files that write JSON. The library's header is slow to compile, so no other file includes this.
#pragma once

#include <nlohmann/json.hpp>

namespace shapewright::dump {

using Json = nlohmann::ordered_json;

template <class Items, class Convert>
Json list_of(const Items& items, const Convert& convert) {
  Json list = Json::array();
  list.get_ref<Json::array_t&>().reserve(std::size(items));
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

/// In ASCII, so that no name can speak to a terminal. A byte outside UTF-8 becomes U+FFFD.
inline std::string printed(int indent, const Json& json) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace shapewright::dump
