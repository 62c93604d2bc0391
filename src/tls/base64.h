#pragma once

#include <string>

#include <openssl/base64.h>

#include "base/bytes.h"

namespace twostep::tls {

inline std::string base64(Bytes bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<uint8_t*>(text.data()), bytes.data(), bytes.size()));
  return text;
}

}  // namespace twostep::tls
