#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/result.h"
#include "tls/cert/file_role.h"
#include "tls/cert/pem.h"
#include "tls/cert/x509.h"

namespace twostep::tls {

/// The file that a key comes from: what to call it in messages, and what may unlock it.
struct KeySource {
  std::string_view path;
  std::optional<std::string> passphrase;
  FileRole role = FileRole::kCredential;
};

/// Whether `der` has the outline of a private key, encrypted or not.
bool is_private_key(Bytes der);

/// Decodes PKCS#1, SEC1 or PKCS#8. An error names the file, the cause and the way out.
Result<KeyPtr> decode_private_key(Bytes der, const KeySource& source);
Result<KeyPtr> decode_private_key(const PemBlock& block, const KeySource& source);

/// Passes on a key that TLS can sign with.
Result<KeyPtr> require_signing_key(KeyPtr key, const KeySource& source);

/// For ECDSA, the TLS code of the curve; 0 for any other key or curve.
uint16_t tls_curve(const EVP_PKEY* key);

}  // namespace twostep::tls
