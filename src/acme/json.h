#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

// Reading JSON that may have any shape: a member that is absent, or of another type, is empty.
namespace twostep::acme::json {

/// Keeps an object's members sorted, as a key's thumbprint needs them (RFC 7638 §3).
using Value = nlohmann::json;

/// Not an object if `text` is malformed.
inline Value parse(std::string_view text) { return Value::parse(text, nullptr, /*allow_exceptions=*/false); }

inline std::string print(const Value& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false, Value::error_handler_t::replace);
}

inline const Value& member(const Value& object, const char* key) {
  static const Value kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

inline std::string text(const Value& value) { return value.is_string() ? value.get<std::string>() : ""; }
inline std::string text(const Value& object, const char* key) { return text(member(object, key)); }

inline int64_t integer(const Value& value) { return value.is_number_integer() ? value.get<int64_t>() : 0; }
inline int64_t integer(const Value& object, const char* key) { return integer(member(object, key)); }

inline const Value& list(const Value& object, const char* key) {
  static const Value kEmpty = Value::array();
  const Value& value = member(object, key);
  return value.is_array() ? value : kEmpty;
}

}  // namespace twostep::acme::json
