#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include <openssl/base.h>

#include "base/bytes.h"
#include "tls/policy/suite.h"

namespace twostep::tls {

/// A view of big-endian 16-bit code points, as a hello lists them.
class CodeList {
 public:
  CodeList() = default;
  explicit CodeList(Bytes bytes) : bytes_(bytes) {}

  size_t size() const { return bytes_.size() / 2; }
  uint16_t operator[](size_t index) const {
    return static_cast<uint16_t>(bytes_[2 * index] << 8 | bytes_[2 * index + 1]);
  }
  bool contains(uint16_t code) const;
  Bytes bytes() const { return bytes_; }

 private:
  Bytes bytes_;
};

/// The parts of a ClientHello that decide the suite and the certificate, in the client's order.
struct ClientHello {
  CodeList suites;
  CodeList groups;
  CodeList signature_algorithms;

  /// Points into BoringSSL's copy of the message. A list that is absent or malformed is empty.
  static ClientHello view(const SSL_CLIENT_HELLO& hello);
};

/// Is shown a hello and the version that it gets. The views last only as long as the call.
using HelloObserver = std::function<void(const ClientHello&, Version)>;

}  // namespace twostep::tls
