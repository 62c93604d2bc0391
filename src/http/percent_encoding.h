#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/text.h"

namespace twostep::http {

/// RFC 3986 §2.3.
constexpr bool is_unreserved(uint8_t c) {
  return is_alphanumeric(static_cast<char>(c)) || c == '-' || c == '.' || c == '_' || c == '~';
}

/// Appends `text`, with every byte percent-encoded that `stays` does not accept.
template <typename Predicate>
void percent_encode(std::string& out, std::string_view text, Predicate stays) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  for (const char c : text) {
    const auto byte = static_cast<uint8_t>(c);
    if (stays(byte)) {
      out += c;
    } else {
      out += {'%', kDigits[byte >> 4], kDigits[byte & 15]};
    }
  }
}

/// `text` with its percent-encoding undone. Malformed escapes stay as they are.
std::string percent_decode(std::string_view text);

}  // namespace twostep::http
