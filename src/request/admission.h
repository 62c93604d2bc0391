#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "config/config.h"
#include "http/message.h"
#include "request/reply.h"
#include "request/routing/router.h"
#include "tls/server/session.h"

// Decides what to do with a request, from its head alone.
namespace twostep::proxy {

/// The request goes to the route's upstream.
struct Forward {
  /// The client's certificate, unless it was shown for another name and this host asks for none.
  std::string_view certificate;
};

/// The answer is this file, in which an ACME client has put its proof.
struct AcmeChallenge {
  std::string path;
};

struct Decision {
  std::variant<Forward, Reply, AcmeChallenge> action;
  const config::Route* route = nullptr;             // If one matched.
  std::unique_ptr<const config::Route> reconciled;  // Owns `route`, if that has taken on the rules of rivals.
};

inline constexpr http::Refusal kBodyTooLarge{413, "the body is over this route's limit", "max_body"};

/// For a listener in http mode. Rewrites the target and Max-Forwards as the backend must see them.
Decision decide(const config::Listener& listener, const Router& router, const tls::Session& session,
                const std::optional<IpAddress>& client, http::Request& request);

/// For a listener in redirect mode.
Decision decide_redirect(const config::Listener& listener, const http::Request& request);

}  // namespace twostep::proxy
