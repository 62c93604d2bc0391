#pragma once

#include "config/config.h"
#include "http/message.h"
#include "net/peer.h"
#include "request/identity.h"

// The fields that twostep takes out of a message and puts into it on the way through.
namespace twostep::proxy {

/// Whether twostep itself sends backends a field of that name, and so never an untrusted client's.
bool is_generated(std::string_view name);

/// Drops what a client may not claim, and adds what the backend should know.
void prepare_request(http::Request& request, const Peer& peer, const Requester& requester,
                     std::string_view request_id, const config::Config& config, const config::Route& route);

/// Keeps trailers from saying what the head could not.
void prepare_request_trailers(http::Headers& trailers, const config::Config& config,
                              const config::Route& route);

/// For a final response. `route` may be null.
void prepare_response(http::Response& response, const config::Route* route);

/// For an interim response or trailers: drops the fields that the route removes or sets.
void filter_response_fields(http::Headers& fields, const config::Route& route);

}  // namespace twostep::proxy
