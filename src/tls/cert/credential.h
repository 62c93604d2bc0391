#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <openssl/evp.h>
#include <openssl/pool.h>

#include "base/bytes.h"
#include "base/file_stamp.h"
#include "base/result.h"
#include "base/time.h"
#include "crypto/rsa.h"
#include "tls/cert/file_role.h"
#include "tls/cert/x509.h"

namespace twostep::tls {

struct CertificatePath;

enum class KeyType : uint8_t { kEcdsa, kEd25519, kRsa };

/// Where a credential is stored. Only `cert` is required.
struct CredentialFiles {
  std::string cert;
  std::string key;
  std::string passphrase_file;
  std::string ocsp_file;
  FileRole role = FileRole::kCredential;

  /// Changes whenever one of the files does. Blocks.
  std::vector<FileStamp> stamps() const;
  bool operator==(const CredentialFiles&) const = default;
};

/// An OCSP response that was checked against its certificate.
struct Staple {
  std::string der;
  Date this_update;
  Date next_update;
};

/// A certificate chain and its private key. Thread-safe: only the staple changes after loading.
class Credential {
 public:
  using Chain = std::vector<bssl::UniquePtr<CRYPTO_BUFFER>>;

  /// Reads PEM, DER or PKCS#12. Errors and warnings name the file at fault. Blocks.
  static Result<std::shared_ptr<const Credential>> load(const CredentialFiles& files, WallTime now,
                                                        std::vector<std::string>& warnings);

  /// The same for a certificate and key that are already in memory.
  static Result<std::shared_ptr<const Credential>> from_pem(std::string_view pem);

  /// Prefer `load`.
  Credential(const CertificatePath& path, CredentialFiles files, std::vector<FileStamp> stamps);

  /// This credential as its files now are: null if they have not changed, an error if they do not load
  /// as they stand. Blocks.
  Result<std::shared_ptr<const Credential>> renewed(WallTime now, std::vector<std::string>& warnings) const;

  /// Makes `ssl` present this chain, and the staple if one is fresh at `now`. A `signer` takes the key's
  /// place.
  [[nodiscard]] bool install(SSL* ssl, WallTime now, const SSL_PRIVATE_KEY_METHOD* signer = nullptr) const;

  /// The key for `kernel`; null if BoringSSL should sign by itself.
  const crypto::RsaKey* rsa_key_for(const crypto::RsaKernel& kernel) const;
  /// Null unless the key is RSA.
  RSA* library_rsa_key() const {
    return key_type() == KeyType::kRsa ? EVP_PKEY_get0_RSA(key_.get()) : nullptr;
  }

  Bytes leaf() const { return bytes_of(chain_.front().get()); }
  KeyType key_type() const;
  /// For ECDSA, the TLS code of the curve, such as `SSL_CURVE_SECP256R1`; otherwise 0.
  uint16_t curve() const;
  /// Such as "ECDSA P-256" or "RSA 2048".
  std::string key_name() const;

  /// Canonical host names, wildcards and IP addresses; the common name if there is no other.
  const std::vector<std::string>& names() const { return names_; }
  /// Whether one of the names stands for the canonical `host`.
  bool covers(std::string_view host) const;

  /// These two go by the leaf alone. A client may know a way round an issuer that has expired, as when it
  /// trusts a root that is sent cross-signed.
  Date not_after() const { return not_after_; }
  bool valid_at(WallTime now) const { return not_before_ <= to_date(now) && to_date(now) <= not_after_; }

  /// From when and until when every certificate that is sent is valid.
  Date chain_start() const { return chain_start_; }
  Date chain_expiry() const { return chain_expiry_; }

  /// One line for `twostep check`: names, key and the chain's expiry.
  std::string describe() const;

  /// The response to staple at `now`; null if there is none or it has gone stale.
  std::shared_ptr<const Staple> staple(WallTime now) const;
  void set_staple(std::shared_ptr<const Staple> staple) const;

  /// Empty for a credential that came from memory.
  const CredentialFiles& files() const { return files_; }

  /// The DER of the certificate that signed the leaf, even if it is a root; empty if it was not given.
  Bytes issuer() const;
  /// The plain HTTP address of the leaf's OCSP responder; empty if it names none.
  const std::string& responder() const { return responder_; }

 private:
  /// Takes over the staple of `previous`, which may be null, if the certificate is the same.
  static Result<std::shared_ptr<const Credential>> load(const CredentialFiles& files,
                                                        const Credential* previous, WallTime now,
                                                        std::vector<std::string>& warnings);

  Chain chain_;  // Leaf first, then each issuer, without the root.
  bssl::UniquePtr<CRYPTO_BUFFER> issuer_;
  bssl::UniquePtr<EVP_PKEY> key_;
  std::vector<std::string> names_;
  Date not_before_;
  Date not_after_;
  Date chain_start_ = Date::min();
  Date chain_expiry_ = Date::max();
  std::string responder_;
  CredentialFiles files_;
  std::vector<FileStamp> stamps_;  // Taken just before the files were read.

  // Made at its first use, since only some configurations and CPUs have any.
  mutable std::once_flag rsa_key_made_;
  mutable std::unique_ptr<crypto::RsaKey> rsa_key_;

  mutable std::mutex staple_mutex_;
  mutable std::shared_ptr<const Staple> staple_;
};

using CredentialPtr = std::shared_ptr<const Credential>;
using CredentialSet = std::set<CredentialPtr>;

}  // namespace twostep::tls
