#pragma once

#include <cstdint>
#include <vector>

#include "base/bytes.h"
#include "tls/policy/suite.h"

namespace twostep::tls {

/// Makes BoringSSL negotiate a given TLS 1.3 suite.
///
/// Its cipher lists do not reach TLS 1.3 and it has no setter: it takes the client's first suite, or ChaCha
/// on a CPU without AES. But it reads that list from its buffered copy of the hello just after the
/// certificate callback, and it hashes the hello and checks PSK binders only in a later step. So for that
/// one step the copy offers nothing but our choice, and then the client's bytes are put back. Under
/// Encrypted Client Hello all this holds for the decrypted inner hello, which has a buffer of its own.
///
/// This leans on internals, so every way in which it could break is closed. Restoring too late spoils the
/// transcript and the handshake fails; a handshake that ends on another suite is refused; and
/// `ServerContext::create` proves the whole with handshakes in memory.
class Steering {
 public:
  /// Call this as the last act of a certificate callback that will succeed, never before a retry.
  /// `offered` points into BoringSSL's copy of the hello and holds `chosen`. Returns false, having changed
  /// nothing, if BoringSSL would choose the same.
  bool begin(Bytes offered, const Suite& chosen);

  /// Call this as soon as `SSL_get_pending_cipher` is set. No destructor does it, because after a failure
  /// the copy may be gone.
  void restore();

 private:
  MutableBytes list_;
  std::vector<uint8_t> original_;
};

}  // namespace twostep::tls
