#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <openssl/pool.h>
#include <openssl/x509.h>

#include "base/result.h"
#include "tls/cert/file_watch.h"
#include "tls/cert/x509.h"

namespace twostep::tls {

/// The authorities that may sign a client's or a backend's certificate. Immutable.
class CaBundle {
 public:
  using Digest = std::array<uint8_t, 32>;

  /// Reads PEM or DER certificates. The error names the file. Blocks.
  static Result<std::shared_ptr<const CaBundle>> load(const std::string& path);

  /// The bundle that `SSL_CERT_FILE` names, or else the operating system's. Blocks.
  static Result<std::shared_ptr<const CaBundle>> load_system();

  /// The file as it was when `load` read it. The system's bundle is not watched.
  const FileWatch& file() const { return file_; }

  /// What replaces this bundle; null if `file` is unchanged, holds the same certificates, or is not whole.
  /// The caller keeps `file` between calls. Blocks.
  std::shared_ptr<const CaBundle> renewed(FileWatch& file) const;

  const std::vector<X509Ptr>& certificates() const { return certificates_; }

  /// The certificate here that signed `certificate`; null if there is none.
  X509* issuer_of(X509* certificate) const;

  /// For `SSL_set1_verify_cert_store`. Every certificate is an anchor, whether or not it is a root.
  X509_STORE* store() const { return store_.get(); }

  /// `X509_verify_cert` for a `check` that was set up with `store()`. BoringSSL tries only the first
  /// authority that fits by name and key identifier, so this puts those that are valid `now` first. Empties
  /// the error queue.
  bool verify(X509_STORE_CTX* check, WallTime now) const;

  /// A new list of the subjects' DER names, for `SSL_set0_client_CAs`.
  bssl::UniquePtr<STACK_OF(CRYPTO_BUFFER)> subjects() const;

  /// SHA-256 over the set of certificates: their order and the text around them do not count.
  const Digest& digest() const { return digest_; }

  /// A warning about a block that was skipped as damaged; empty if none was.
  const std::string& damage() const { return damage_; }

 private:
  static Result<std::shared_ptr<const CaBundle>> parse(std::string_view contents, std::string_view path,
                                                       const FileWatch& file);

  FileWatch file_;
  bssl::UniquePtr<X509_STORE> store_;
  std::vector<X509Ptr> certificates_;
  std::vector<X509*> namesakes_;  // Those that share their subject with another.
  std::vector<bssl::UniquePtr<CRYPTO_BUFFER>> subjects_;
  Digest digest_{};
  std::string damage_;
};

/// Says that `fresh` is now in use.
void log_renewal(const CaBundle& fresh);

}  // namespace twostep::tls
