#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "tls/cert/private_key.h"
#include "tls/cert/x509.h"

namespace twostep::tls {

/// The certificates and keys found in one or more files, in the order found.
class Material {
 public:
  /// Adds what PEM, DER, PKCS#7 or PKCS#12 `contents` hold. A damaged certificate is an error, since a
  /// chain without it would be wrong. A key that does not decode matters only if no other will do.
  Result<> add(std::string_view contents, const KeySource& source);

  /// These fail, saying what `path` holds instead, unless there is at least one.
  Result<> require_certificate(std::string_view path) const;
  Result<> require_key(std::string_view path) const;

  const std::vector<X509Ptr>& certificates() const { return certificates_; }
  const std::vector<KeyPtr>& keys() const { return keys_; }
  /// Why a key did not decode; empty if all did.
  const std::string& key_problem() const { return key_problem_; }
  /// A warning about the first block that was skipped as damaged; empty if none was.
  const std::string& damage() const { return damage_; }

 private:
  Result<> add_block(const PemBlock& block, const KeySource& source);
  Result<> add_der(Bytes der, const KeySource& source);
  Result<> add_pkcs12(Bytes der, const KeySource& source);
  bool add_pkcs7(Bytes der);
  bool add_certificate(X509Ptr certificate);
  void add_key(Result<KeyPtr> key);

  std::vector<X509Ptr> certificates_;
  std::vector<KeyPtr> keys_;
  std::string key_problem_;
  std::string damage_;
  bool saw_request_ = false;
  bool saw_public_key_ = false;
};

}  // namespace twostep::tls
