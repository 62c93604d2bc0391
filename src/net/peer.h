#pragma once

#include <optional>

#include "base/address.h"
#include "tls/server/session.h"

namespace twostep::net {

/// Who is on a client connection, after any PROXY header.
struct Peer {
  uint64_t id = 0;                  // Unique within the worker, and never zero.
  std::optional<Endpoint> address;  // Absent on a Unix socket.
  std::optional<Endpoint> local;    // Known only if something will ask for it.
  std::optional<tls::Session> session;

  std::optional<IpAddress> ip() const { return address ? std::optional(address->ip) : std::nullopt; }
  std::string address_text() const { return address ? address->to_string() : "unix"; }
};

}  // namespace twostep::net
