#pragma once

#include <memory>

#include "config/config.h"
#include "http/message.h"

namespace twostep::tls {
class ClientContext;
}

namespace twostep::upstream {

/// All that it takes to connect to an upstream's servers. It refers to no `Config`, and so can outlive one.
struct Settings : config::Upstream {
  /// Blocks if it has to read the system's roots.
  static Result<std::shared_ptr<const Settings>> make(const config::Upstream& configured,
                                                      http::Limits limits);

  bool waives_close_notify() const { return tls && !tls->require_close_notify; }

  http::Limits limits;
  std::shared_ptr<const tls::ClientContext> tls_context;  // Null for plain connections.
};

}  // namespace twostep::upstream
