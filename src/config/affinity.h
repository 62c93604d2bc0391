#pragma once

#include <cstdint>
#include <string>

namespace twostep::config {

/// What keeps a client at one server of an upstream.
struct Affinity {
  enum class By : uint8_t { kAddress, kHeader, kCookie };

  By by = By::kAddress;
  std::string name;         // Of the header or the cookie.
  std::string secret_path;  // Empty for none.
  std::string secret;

  bool operator==(const Affinity&) const = default;
};

}  // namespace twostep::config
