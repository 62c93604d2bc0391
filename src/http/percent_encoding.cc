#include "http/percent_encoding.h"

#include <charconv>

namespace twostep::http {

std::string percent_decode(std::string_view text) {
  std::string decoded;
  decoded.reserve(text.size());
  for (const char* next = text.begin(); next != text.end();) {
    uint8_t byte = 0;
    if (*next == '%' && text.end() - next >= 3 &&
        std::from_chars(next + 1, next + 3, byte, 16).ptr == next + 3) {
      decoded += static_cast<char>(byte);
      next += 3;
    } else {
      decoded += *next++;
    }
  }
  return decoded;
}

}  // namespace twostep::http
