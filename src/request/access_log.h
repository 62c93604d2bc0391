#pragma once

#include <optional>
#include <string>

#include "base/time.h"
#include "http/message.h"
#include "net/peer.h"
#include "request/frontend.h"
#include "upstream/connection_pool.h"

namespace twostep::proxy {

/// What became of one request, or of one connection in tcp mode.
struct AccessRecord {
  std::string id;
  std::optional<IpAddress> client;  // As trusted proxies name it.
  std::string host;                 // These two as the client sent them.
  std::string target;
  uint16_t status = 0;
  uint64_t bytes_in = 0;  // Of bodies.
  uint64_t bytes_out = 0;
  Instant began;
  std::optional<Instant> connected;
  std::optional<Instant> answered;
  std::string_view outcome = "complete";
};

/// Writes the record's line, if the site has an access log. `request` is null in tcp mode, and `pool` if
/// none was tried.
void log_access(const Frontend& frontend, const Peer& peer, const AccessRecord& record,
                const http::Request* request, const ConnectionPool* pool, Instant now);

}  // namespace twostep::proxy
