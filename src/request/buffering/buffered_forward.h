#pragma once

#include <memory>

#include "request/responder.h"

namespace twostep::request {

struct Context;

/// `buffer_request`: takes the whole body, and only then forwards the request, with a length.
std::unique_ptr<Responder> buffer_and_forward(Context& context, http::ResponseHandler& handler);

}  // namespace twostep::request
