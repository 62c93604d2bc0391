#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "tls/cert/key_failure.h"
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
  Result<> require_key(std::string_view path, FileRole role) const;
  /// Fails if a file, a block or a key was passed over, which may be the one that is missing.
  Result<> require_all_read() const;

  const std::vector<X509Ptr>& certificates() const { return certificates_; }
  const std::vector<KeyPtr>& keys() const { return keys_; }
  /// A warning about the first block that was skipped as damaged; empty if none was.
  const std::string& damage() const { return damage_; }

 private:
  enum class Content : uint8_t { kCertificate, kPrivateKey, kPublicKey, kRequest, kPkcs12, kJavaKeystore };

  /// What one file holds, whether or not it could be used.
  struct Inventory {
    /// Such as "a certificate and a private key".
    std::string describe() const;

    std::set<Content> contents;
    int base64_layers = 0;  // How often the file must be decoded to get at them.
  };

  Result<> add_block(const PemBlock& block, const KeySource& source);
  Result<> add_der(Bytes der, const KeySource& source);
  Result<> add_pkcs12(Bytes der, Container container, const KeySource& source);
  bool add_pkcs7(Bytes der, const KeySource& source);
  bool add_certificate(X509Ptr certificate, const KeySource& source);
  void add_key(Result<KeyPtr> key, const KeySource& source);
  /// For a file in which nothing was found. What it holds in Base64 is reported, but not used.
  void look_under_base64(std::string_view contents, const KeySource& source);

  Inventory& inventory(const KeySource& source) { return inventories_[std::string(source.path)]; }
  void note(Content content, const KeySource& source) { inventory(source).contents.insert(content); }
  bool holds(std::string_view path, Content content) const;

  std::vector<X509Ptr> certificates_;
  std::vector<KeyPtr> keys_;
  std::map<std::string, Inventory, std::less<>> inventories_;  // By path.
  std::string key_problem_;
  std::string damage_;
  std::string unopened_;  // Why the first file in Base64, or PKCS#12 block, gave nothing.
};

}  // namespace twostep::tls
