#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "http/headers.h"
#include "http/refusal.h"

// Messages as RFC 9110 sees them, apart from any version's framing. `headers` holds end-to-end fields only:
// a codec takes out the framing and connection fields as it reads, and makes its own as it writes.
namespace twostep::http {

enum class Version : uint8_t { kHttp10, kHttp11, kHttp2, kHttp3 };

/// "HTTP/1.0", "HTTP/1.1", "HTTP/2" or "HTTP/3".
std::string_view name(Version version);

/// "1.0", "1.1", "2" or "3".
inline std::string_view number(Version version) {
  return name(version).substr(std::string_view("HTTP/").size());
}

/// Whether requests are streams of a shared connection, with framing of their own in place of lengths.
bool is_multiplexed(Version version);

/// Who wrote the bytes being read. A client must follow the grammar. A backend is forgiven an oddity that has
/// only one reading, since the message is written anew.
enum class Sender : uint8_t { kClient, kBackend };

struct Message {
  Version version = Version::kHttp11;
  Headers headers;
  bool has_body = false;
  std::optional<uint64_t> content_length;  // May be known without a body, as after HEAD.
  std::string upgrade;                     // The protocols asked for, or the one switched to.
  bool keep_alive = true;                  // Whether the sender's connection takes another message.
};

struct Request : Message {
  std::string method;
  std::string target;     // A path with any query, or "*".
  std::string authority;  // Empty only from an HTTP/1.0 client.
  bool accepts_trailers = false;

  bool is_head() const { return method == "HEAD"; }

  /// Whether its upgrade came as a CONNECT (RFC 8441), though `method` is GET.
  bool is_extended_connect() const { return !upgrade.empty() && is_multiplexed(version); }

  /// Whether its type is gRPC's own, which gRPC-Web's is not.
  bool is_grpc() const;

  /// Whether sending it twice does no more than sending it once (RFC 9110 §9.2.2).
  bool is_idempotent() const;
};

inline constexpr uint16_t kSwitchingProtocols = 101;

struct Response : Message {
  uint16_t status = 200;
  std::string reason;
  bool ends_with_connection = false;  // The body has no framing (RFC 9112 §6.3).

  bool is_interim() const { return status < 200 && status != kSwitchingProtocols; }

  /// Whether the status allows content (RFC 9110 §6.4.1).
  bool may_have_body() const { return status >= 200 && status != 204 && status != 304; }
};

/// The usual phrase for a status, or nothing.
std::string_view reason_phrase(uint16_t status);

struct Limits {
  size_t header_bytes = 0;  // Of a head or of trailers.
  size_t header_count = 0;

  bool operator==(const Limits&) const = default;
};

}  // namespace twostep::http
