#pragma once

#include <optional>
#include <string_view>

#include "config/config.h"
#include "http/headers.h"
#include "net/peer.h"

namespace twostep::request {

/// Who made a request, as far as can be believed.
struct Requester {
  /// The address that answers for the request under overload. A trusted proxy is not one client.
  std::optional<IpAddress> accountable() const { return is_trusted_proxy ? std::nullopt : ip; }

  std::optional<IpAddress> ip;
  bool via_trusted_proxy = false;
  bool is_trusted_proxy = false;  // It has named nobody else.
  std::string_view certificate;   // DER, if the request's host asks for client certificates.
};

/// Follows the client address header back from the peer for as long as each hop is a trusted proxy.
Requester identify(const net::Peer& peer, const http::Headers& headers, const config::Config& config);

/// The request's own X-Request-Id, if a trusted proxy gave it.
std::optional<std::string_view> inherited_request_id(const Requester& requester,
                                                     const http::Headers& headers);

}  // namespace twostep::request
