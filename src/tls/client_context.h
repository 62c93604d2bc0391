#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"
#include "tls/handshake.h"

namespace twostep::tls {

struct ClientOptions;

/// The tickets that one worker holds for one backend.
class SessionCache {};

/// TLS towards one upstream. Immutable, and used by all workers.
class ClientContext {
 public:
  static Result<std::shared_ptr<const ClientContext>> create(ClientOptions options);

  /// Begins a handshake. `host` is the server's name or IP address as configured; it is sent and verified
  /// unless the options name another. The context must outlive the handshake and its channel.
  /// If the options ask for "h2", a server that does not agree fails the handshake.
  std::unique_ptr<Handshake> connect(std::string_view host, std::shared_ptr<SessionCache> sessions) const;
};

}  // namespace twostep::tls
