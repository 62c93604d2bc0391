#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <openssl/ssl.h>

#include "base/bytes.h"
#include "crypto/rsa.h"
#include "tls/cert/credential.h"

namespace twostep::tls {

/// `chosen`, unless a signature of its has failed its check, and then BoringSSL's.
const crypto::RsaKernel& trusted_rsa_kernel(const crypto::RsaKernel& chosen);

/// How many of this process's signatures have failed that check.
uint64_t rsa_faults();

/// Makes one handshake's RSA signature with a kernel of `crypto/`, together with that of another handshake on
/// the same thread if one is at hand.
class RsaSigner {
 public:
  /// Null if BoringSSL should sign by itself. `credential` must outlive the signer.
  static std::unique_ptr<RsaSigner> create(const Credential& credential, const crypto::RsaKernel& chosen);

  RsaSigner(const Credential& credential, const crypto::RsaKernel& kernel, const crypto::RsaKey& key)
      : credential_(credential), kernel_(kernel), key_(key) {}
  ~RsaSigner();
  RsaSigner(const RsaSigner&) = delete;
  RsaSigner& operator=(const RsaSigner&) = delete;

  /// Pads `message` for that TLS signature algorithm.
  [[nodiscard]] bool prepare(uint16_t algorithm, Bytes message);

  /// Whether its signature leaves lanes free, and no other stands by to take them.
  bool wants_company() const;

  /// Leaves the signature for the next on this thread to take along.
  void stand_by();

  /// The signature, which is made now unless it has been taken along. Empty after a failure.
  Bytes finish();

 private:
  void accept(const crypto::RsaSigning& signing, const crypto::RsaKernel& kernel);

  const Credential& credential_;
  const crypto::RsaKernel& kernel_;
  const crypto::RsaKey& key_;
  std::vector<uint8_t> padded_;
  std::vector<uint8_t> signature_;
  bool is_finished_ = false;
};

}  // namespace twostep::tls
