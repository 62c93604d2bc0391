#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace twostep::tls {

/// Why a client's handshake failed.
enum class Failure : uint8_t {
  kPlainHttp,
  kProxyHeader,
  kNotTls,
  kHelloTooLarge,
  kOldVersion,
  kNoCertificate,
  kNoSharedCipher,
  kNoSharedSignature,
  kNoSharedKeyExchange,
  kNoSharedProtocol,
  kCertificateRejected,
  kClientCertificateMissing,
  kClientCertificateInvalid,
  kClientAlert,
  kProtocolError,
  kTimeout,
  kClientLeft,
  kOverload,
  kInternal,
};
inline constexpr size_t kFailureCount = static_cast<size_t>(Failure::kInternal) + 1;

/// The `reason` label in the metrics.
std::string_view name(Failure failure);

/// What happened, in words that an operator can act on.
std::string_view describe(Failure failure);

/// The failure behind a code from BoringSSL's error queue.
Failure failure_from_library(uint32_t packed_error);

}  // namespace twostep::tls
