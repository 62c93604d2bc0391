#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "tls/cert/private_key.h"

// Why a private key or a PKCS#12 file cannot be used, and the way out.
namespace twostep::tls {

enum class Container : uint8_t { kPlainKey, kEncryptedKey, kPkcs12, kPemPkcs12 };

/// Empties BoringSSL's error queue into the message for a key that did not decode.
tl::unexpected<std::string> explain_key_failure(Container container, const KeySource& source);

tl::unexpected<std::string> unsupported_key(std::string_view path);

}  // namespace twostep::tls
