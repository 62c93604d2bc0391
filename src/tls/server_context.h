#pragma once

#include <memory>
#include <string_view>

#include "base/result.h"
#include "tls/session.h"

namespace twostep::tls {

struct ServerOptions;

/// Everything that one listener's handshakes share. Immutable, and used by all workers.
class ServerContext {
 public:
  /// Proves with in-memory handshakes that the policy can be enforced.
  static Result<std::shared_ptr<const ServerContext>> create(ServerOptions options);

  /// Whether a request for the canonical `host` may travel on `session`: it was established under
  /// rules at least as strict as those of `host`.
  bool policy_covers(const Session& session, std::string_view host) const;
};

}  // namespace twostep::tls
