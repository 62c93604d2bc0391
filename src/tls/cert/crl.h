#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "tls/cert/signature.h"
#include "tls/cert/x509.h"

namespace twostep::tls {

/// One certificate revocation list (RFC 5280 §5). Thread-safe.
///
/// BoringSSL's own type allocates for every entry, sorts them during the first handshake, and checks the
/// signature over the whole list in every one.
class Crl {
 public:
  using Digest = std::array<uint8_t, 32>;

  /// Does not check the signature. The error continues a sentence that starts with "a list in FILE".
  static Result<std::shared_ptr<const Crl>> parse(std::string der);

  X509_NAME* issuer() const { return issuer_.get(); }
  Date this_update() const { return this_update_; }
  const std::optional<Date>& next_update() const { return next_update_; }
  size_t size() const { return serials_.size(); }

  /// SHA-256 over the issuer and the serial numbers, so a list that is merely issued again has the same.
  const Digest& digest() const { return digest_; }

  /// Whether it holds the serial number of `certificate`, whoever issued that.
  bool lists(const X509* certificate) const;

  /// Whether its issuer is the subject of `authority`.
  bool has_name_of(const X509* authority) const;
  /// The same, unless their key identifiers differ.
  bool claims_to_be_from(X509* authority) const;
  /// Whether it has the name and the signature of `authority`. The answer for each key is worked out once.
  bool is_from(X509* authority) const;
  /// The first authority that it was found to be from; null if none was.
  X509Ptr signer() const;

  /// Whether its issuer's key is known, or at least named.
  bool identifies_key() const { return !key_id_.empty() || signer() != nullptr; }
  /// Whether it is the same authority's list for the same part of its certificates as `other`, and no older.
  bool supersedes(const Crl& other) const;

 private:
  Result<> read();
  Result<> read_entries(CBS entries);
  Result<> read_extensions(CBS extensions);
  bool is_older_than(const Crl& other) const;

  std::string der_;  // What the views below borrow from.
  SignedData signed_{};
  bssl::UniquePtr<X509_NAME> issuer_;
  Date this_update_;
  std::optional<Date> next_update_;
  std::optional<std::string_view> number_;
  std::string_view key_id_;
  std::string_view partition_;             // The issuing distribution point.
  std::vector<std::string_view> serials_;  // Sorted.
  Digest digest_{};

  mutable std::mutex mutex_;
  mutable std::map<std::string, bool, std::less<>> signed_by_key_;
  mutable X509Ptr signer_;
};

using CrlPtr = std::shared_ptr<const Crl>;

/// The serial number as `openssl x509 -serial` prints it.
std::string serial_text(const X509* certificate);

}  // namespace twostep::tls
