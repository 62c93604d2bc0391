#pragma once

#include <memory>

#include "request/responder.h"

namespace twostep::upstream {
class Fetch;
}

namespace twostep::request {

struct Context;

/// Sends the request to its route's upstream.
std::unique_ptr<Responder> forward_to_upstream(Context& context, http::ResponseHandler& handler);

/// Starts a fetch on behalf of the request's client.
void start_fetch(upstream::Fetch& fetch, Context& context);

}  // namespace twostep::request
