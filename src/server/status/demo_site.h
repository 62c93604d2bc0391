#pragma once

#include <string_view>

#include "server/status/web_server.h"

namespace twostep::server {

/// The demo's backend. From the proxy's X-TLS-* headers it tells visitors their suite and why they got it:
/// as a page for browsers, and as plain text for curl.
WebReply demo_reply(const http::Request& request, std::string_view dashboard_url);

}  // namespace twostep::server
