#pragma once

#include <memory>

#include "request/responder.h"

namespace twostep::request {

struct Context;

/// Serves the file in which an ACME client has put its proof. Null if the listener has no `acme_webroot`, or
/// the request is for something else.
std::unique_ptr<Responder> serve_acme_challenge(Context& context, http::ResponseHandler& handler);

}  // namespace twostep::request
