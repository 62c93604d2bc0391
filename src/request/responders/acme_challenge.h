#pragma once

#include <memory>

#include "request/responder.h"

namespace twostep::request {

struct Context;

/// Answers HTTP-01 from the file in which twostep, or another ACME client, has put its proof. Null if there
/// is neither `acme` nor `acme_webroot`, or the request is for something else.
std::unique_ptr<Responder> serve_acme_challenge(Context& context, http::ResponseHandler& handler);

}  // namespace twostep::request
