#pragma once

#include <optional>

#include <openssl/bytestring.h>

#include "tls/cert/x509.h"

// Signatures on certificates, CRLs and OCSP responses. BoringSSL's X.509 code takes RSA-PSS with a few sets
// of parameters only, and reads no key that is marked for RSA-PSS, so authorities that use it are handled
// here.
namespace twostep::tls {

/// The three fields with which a certificate, a CRL and a BasicOCSPResponse begin. They borrow from the
/// input.
struct SignedData {
  /// Takes them from the front of `fields`; absent if they are malformed.
  static std::optional<SignedData> take(CBS* fields);

  /// Whether the key in `signer` made the signature. Empties the error queue.
  bool is_signed_by(X509* signer) const;

  CBS data;       // With its header.
  CBS algorithm;  // The contents of the AlgorithmIdentifier.
  CBS signature;
};

/// Empties the error queue.
bool is_signed_by(X509* certificate, X509* issuer);

}  // namespace twostep::tls
