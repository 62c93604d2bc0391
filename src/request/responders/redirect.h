#pragma once

#include <memory>

#include "request/responder.h"

namespace twostep::request {

struct Context;

/// A route's `redirect`.
std::unique_ptr<Responder> redirect_by_route(Context& context, http::ResponseHandler& handler);

/// A listener in redirect mode, which also serves its `acme_webroot`.
std::unique_ptr<Responder> redirect_to_https(Context& context, http::ResponseHandler& handler);

}  // namespace twostep::request
