#pragma once

#include <string>
#include <string_view>

namespace twostep {

/// Appends `text` as a JSON string of ASCII characters. Bytes that are not UTF-8 become U+FFFD.
void append_json_string(std::string& out, std::string_view text);

}  // namespace twostep
