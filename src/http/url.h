#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace twostep::http {

/// An http or https URL without a user (RFC 9110 §4.2).
struct Url {
  static std::optional<Url> parse(std::string_view text);

  bool secure = false;
  std::string authority;
  std::string host;  // Without the brackets of an IPv6 address.
  uint16_t port = 0;
  std::string target;  // The path and query.
};

}  // namespace twostep::http
