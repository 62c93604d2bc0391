#pragma once

#include <array>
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
  kOldVersion,  // From here to `kNoSharedProtocol` are the mismatches.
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

inline constexpr auto kEveryFailure = [] {
  std::array<Failure, kFailureCount> all{};
  for (size_t index = 0; index < all.size(); ++index) all[index] = static_cast<Failure>(index);
  return all;
}();

/// The `reason` label in the metrics.
std::string_view name(Failure failure);

/// What happened, and what to do about it in general, which may be nothing.
std::string_view describe(Failure failure);
std::string_view remedy_for(Failure failure);

/// Whether it is what probes and browsers' spare connections do all day long.
bool is_harmless(Failure failure);

/// Whether a sound hello and the configuration have nothing in common.
bool is_mismatch(Failure failure);

/// Whether the server turned the client's certificate down, or the lack of one.
bool is_of_client_certificate(Failure failure);

/// How many of a client's first bytes tell which protocol it speaks.
inline constexpr size_t kGreetingSize = 5;

/// The failure that a client's first `kGreetingSize` bytes spell; nothing if they may begin a hello.
std::optional<Failure> failure_from_greeting(Bytes greeting);

/// The failure that a client reports with this alert.
Failure failure_from_alert(uint8_t alert);

/// The failure behind a code from BoringSSL's error queue.
Failure failure_from_library(uint32_t packed_error);

}  // namespace twostep::tls
