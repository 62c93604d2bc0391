#pragma once

#include <cstdint>
#include <string>

#include "tls/policy/offer.h"

// Lists as a hello has them.
namespace twostep::tls {

inline std::string encode(const Codes& codes) {
  std::string bytes;
  for (const uint16_t code : codes) bytes += {static_cast<char>(code >> 8), static_cast<char>(code)};
  return bytes;
}

inline std::string with_length(const std::string& bytes) {
  return encode({static_cast<uint16_t>(bytes.size())}) + bytes;
}

}  // namespace twostep::tls
