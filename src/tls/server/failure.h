#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/bytes.h"

namespace twostep::tls {

/// Why a client's handshake failed.
enum class Failure : uint8_t {
  kNoHello,
  kPlainHttp,
  kProxyHeader,
  kNotTls,
  kMessageTooLarge,
  kOldVersion,
  kNoCertificate,
  kNoSharedCipher,
  kNoSharedSignature,
  kNoSharedKeyExchange,
  kNoSharedProtocol,
  kCertificateRejected,
  kClientCertificateMissing,
  kClientCertificateInvalid,
  kClientCertificateRevoked,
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

/// How many of a client's first bytes tell which protocol it speaks.
inline constexpr size_t kGreetingSize = 5;

/// The failure that a client's first `kGreetingSize` bytes spell; nothing if they may begin a hello.
std::optional<Failure> failure_from_greeting(Bytes greeting);

/// The failure that a client reports with this alert.
Failure failure_from_alert(uint8_t alert);

/// The failure behind a code from BoringSSL's error queue.
Failure failure_from_library(uint32_t packed_error);

}  // namespace twostep::tls
