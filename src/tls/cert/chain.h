#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tls/cert/material.h"
#include "tls/cert/x509.h"

namespace twostep::tls {

/// A key and its certificates. The pointers are borrowed from the `Material` that it was found in.
struct CertificatePath {
  X509* leaf() const { return sent.front(); }
  /// The certificate that signed the leaf; null if it was not given.
  X509* issuer() const { return sent.size() > 1 ? sent[1] : root; }

  EVP_PKEY* key = nullptr;
  std::vector<X509*> sent;  // The leaf, then each issuer.
  X509* root = nullptr;     // Not sent: a client that trusts it has it.
};

/// Finds the certificate for one of the keys, and its issuers. Absent if no key matches.
std::optional<CertificatePath> find_path(const Material& material, Date now);

/// Why `find_path` found nothing in the files `cert` and `key`, which gave a certificate and a key.
tl::unexpected<std::string> explain_missing_path(const Material& material, std::string_view cert,
                                                 std::string_view key, Date now);

/// Adds what clients may object to, now or soon.
void review_path(const CertificatePath& path, const Material& material, std::string_view file, Date now,
                 std::vector<std::string>& warnings);

}  // namespace twostep::tls
