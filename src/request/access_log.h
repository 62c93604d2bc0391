#pragma once

#include <optional>
#include <string>

#include "base/time.h"
#include "http/message.h"
#include "net/peer.h"

namespace twostep::upstream {
class Attempts;
}

namespace twostep::request {

class Frontend;

enum class Outcome : uint8_t {
  kComplete,
  kBadRequest,
  kClientLeft,
  kTimeout,
  kBackendFailed,
  kBackendTimeout,
  kOverload,  // It was refused for lack of room, or had to give way.
  kNoRoute,   // These two are for tcp mode.
  kDenied,
};

/// What became of one request, or of one connection in tcp mode.
struct AccessRecord {
  /// A request's status, or 499 if the client had left before any, as nginx has it.
  uint16_t logged_status() const { return status != 0 ? status : 499; }

  std::string id;
  std::optional<IpAddress> client;  // As trusted proxies name it.
  std::string host;  // These three as the client sent them, and only if the log or a route needs them.
  std::string target;
  http::Headers fields;          // One for each name that a variable reads, without forged ones.
  bool has_certificate = false;  // A client certificate counts for this request's host.
  const upstream::Attempts* attempts = nullptr;  // If it went to an upstream.
  uint16_t status = 0;
  Outcome outcome = Outcome::kComplete;
  uint64_t bytes_in = 0;  // Of bodies.
  uint64_t bytes_out = 0;
  Instant began;
  std::optional<Instant> connected;
  std::optional<Instant> answered;
};

/// Writes the record's line, if there is an access log. `request` is null in tcp mode.
void log_access(const Frontend& frontend, const net::Peer& peer, const AccessRecord& record,
                const http::Request* request, Instant now);

}  // namespace twostep::request
