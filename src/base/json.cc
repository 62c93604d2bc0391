#include "base/json.h"

#include <algorithm>

#include <nlohmann/json.hpp>

namespace twostep {

std::string json_text(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

void append_json_string(std::string& out, std::string_view text) {
  // Nearly every value in an access log needs no escape, and so no allocation.
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; })) {
    out += '"';
    out += text;
    out += '"';
    return;
  }
  out += json_text(text);
}

Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

}  // namespace twostep
