#pragma once

#include <memory>

#include "request/reply.h"
#include "request/responder.h"

namespace twostep::request {

/// A responder that answers at once.
std::unique_ptr<Responder> reply_with(Reply reply, const Context& context, http::ResponseHandler& handler);

/// A route's `respond`.
std::unique_ptr<Responder> respond_by_route(Context& context, http::ResponseHandler& handler);

}  // namespace twostep::request
