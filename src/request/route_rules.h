#pragma once

#include <memory>
#include <optional>
#include <span>

#include "config/config.h"
#include "http/message.h"
#include "request/routing/router.h"

// Which rules a request must meet. A new kind of rule is added to `Route::has_request_rules` and here, and
// then holds however a backend reads the path.
namespace twostep::proxy {

/// Whether the route's address rules let a client in. One without an address is in no network but `all`.
bool admits(const config::Route& route, const std::optional<IpAddress>& client);

/// `route` with the rules of its rivals added; or a refusal, if one keeps the client out or its rules cannot
/// be kept together with the route's own.
http::Parsed<std::unique_ptr<const config::Route>> reconcile(const config::Route& route,
                                                             std::span<const Rival> rivals,
                                                             const std::optional<IpAddress>& client);

}  // namespace twostep::proxy
