#pragma once

#include <optional>
#include <span>

#include "config/config.h"
#include "http/message.h"
#include "proxy/origin.h"

// The fields that twostep takes out of a message and puts into it on the way through.
namespace twostep::proxy {

/// Who made a request, as far as can be believed.
struct Requester {
  std::optional<IpAddress> ip;
  bool via_trusted_proxy = false;
  std::string_view certificate;  // DER, if the request's host asks for client certificates.
};

/// Follows X-Forwarded-For back from the peer for as long as each hop is a trusted proxy.
Requester identify(const Origin& origin, const http::Headers& headers,
                   std::span<const Network> trusted_proxies);

/// The request's own X-Request-Id, if a trusted proxy gave it.
std::optional<std::string_view> inherited_request_id(const Requester& requester,
                                                     const http::Headers& headers);

/// Drops what a client may not claim, and adds what the backend should know.
void prepare_request(http::Request& request, const Origin& origin, const Requester& requester,
                     std::string_view request_id, const config::HeaderRules& rules);

/// Keeps trailers from saying what the head could not.
void prepare_request_trailers(http::Headers& trailers, const config::HeaderRules& rules);

/// `rules` may be null.
void prepare_response(http::Response& response, const config::HeaderRules* rules);

}  // namespace twostep::proxy
