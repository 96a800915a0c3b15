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

}  // namespace shapewright::dump
