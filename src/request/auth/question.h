#pragma once

#include <string>

#include "config/auth.h"
#include "http/message.h"

namespace twostep::request {

struct Context;

/// Rewrites `target` so that an auth service and a backend read the same path from it. False if they might
/// not.
bool settle_target(std::string& target);

/// Drops the fields in which some servers look for the request's real target or method.
void drop_stated_targets(http::Headers& fields);

/// What the auth service is asked about a request whose target is settled: a GET with the request's fields,
/// and with twostep's own word on what is wanted and by whom.
http::Request make_question(const config::Auth& auth, const Context& context);

}  // namespace twostep::request
