#pragma once

#include <boost/json/object.hpp>
#include <boost/json/value.hpp>
#include <string_view>

namespace weir::policy {

// Empty unless the member is a string.
inline std::string_view text_of(const boost::json::object& members, std::string_view name) {
  const auto* value = members.if_contains(name);
  return value != nullptr && value->is_string() ? std::string_view(value->get_string()) : std::string_view();
}

}  // namespace weir::policy
