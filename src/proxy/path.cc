#include "proxy/path.h"

#include <algorithm>
#include <charconv>

namespace twostep::proxy {
namespace {

using namespace std::string_view_literals;

bool is_dots(std::string_view text) { return text == "." || text == ".."; }

bool hides_dots(std::string_view decoded) {
  for (size_t end = 0; end != std::string_view::npos; decoded.remove_prefix(end + 1)) {
    end = find_hidden_boundary(decoded);
    if (is_dots(decoded.substr(0, end))) return true;
  }
  return false;
}

}  // namespace

std::string_view take_segment(std::string_view& path) {
  path.remove_prefix(std::min(path.find_first_not_of('/'), path.size()));
  const std::string_view segment = path.substr(0, path.find('/'));
  path.remove_prefix(segment.size());
  return segment;
}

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

size_t find_hidden_boundary(std::string_view decoded) { return decoded.find_first_of("/\\;?#\0"sv); }

std::optional<std::string> resolve_dots(std::string_view path) {
  std::string resolved;
  while (!path.empty()) {
    const std::string_view with_slash = path.substr(0, path.find('/', 1));
    path.remove_prefix(with_slash.size());
    const std::string decoded = percent_decode(with_slash.substr(1));
    if (is_dots(decoded)) {
      if (decoded == ".." && !resolved.empty()) resolved.erase(resolved.rfind('/'));
      if (path.empty()) resolved += '/';
    } else if (hides_dots(decoded)) {
      return std::nullopt;
    } else {
      resolved += with_slash;
    }
  }
  return resolved;
}

}  // namespace twostep::proxy
