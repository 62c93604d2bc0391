#pragma once

#include <memory>

#include "request/responder.h"

namespace twostep::request {

struct Context;

/// Sends the request to its route's upstream.
std::unique_ptr<Responder> forward_to_upstream(Context& context, http::ResponseHandler& handler);

}  // namespace twostep::request
