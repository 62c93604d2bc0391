#include "base/json.h"

#include <algorithm>

#include <nlohmann/json.hpp>

namespace twostep {

void append_json_string(std::string& out, std::string_view text) {
  // Nearly every value in an access log needs no escape, and so no allocation.
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; })) {
    out += '"';
    out += text;
    out += '"';
    return;
  }
  out += nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

}  // namespace twostep
