#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

namespace twostep {

/// Keeps an object's members in the order in which they were added.
using Json = nlohmann::ordered_json;

/// `value` as one line of ASCII characters. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& value);

/// Appends the same for one string, usually without allocating.
void append_json_string(std::string& out, std::string_view text);

/// Null if `text` is empty.
Json text_or_null(std::string_view text);

}  // namespace twostep
