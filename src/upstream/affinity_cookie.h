#pragma once

#include <optional>

#include "config/config.h"
#include "http/headers.h"
#include "upstream/affinity.h"

// How keys travel in the affinity cookie. It has an entry for each upstream, so that several can share a
// name. Each function takes an upstream whose affinity is by cookie.
namespace twostep::upstream {

/// Nothing if the request has no well-formed entry for that upstream.
std::optional<ClientKey> read_affinity_cookie(const config::Upstream& upstream, const http::Headers& request);

/// Sets the cookie with `key` and the request's entries for other upstreams, and keeps shared caches from
/// storing the response.
void set_affinity_cookie(const config::Upstream& upstream, const ClientKey& key, const http::Headers& request,
                         http::Headers& response);

}  // namespace twostep::upstream
