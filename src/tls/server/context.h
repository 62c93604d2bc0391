#pragma once

#include <memory>
#include <string_view>

#include <openssl/base.h>

#include "base/host_map.h"
#include "base/result.h"
#include "tls/server/options.h"
#include "tls/server/session.h"

namespace twostep::tls {

/// Everything that one listener's handshakes share. Immutable, and used by all workers.
class ServerContext {
 public:
  /// Proves with in-memory handshakes that the policy can be enforced.
  static Result<std::shared_ptr<const ServerContext>> create(ServerOptions options);
  ~ServerContext();

  const ServerOptions& options() const { return options_; }
  const auto& certificates() const { return options_.certificates; }

  /// The policy for the canonical `host`: by exact name, else by wildcard, else the listener's.
  const Policy& policy_for(std::string_view host) const { return *terms_for(host).policy; }

  /// What a hello for that host meets, but for its ruling, the keys and the protocols.
  Terms terms_for(std::string_view host) const;

  /// Whether a request for the canonical `host` may travel on `session`: it was established under
  /// rules at least as strict as those of `host`, and its certificate has not been revoked since. The session
  /// may come from an earlier context.
  bool policy_covers(const Session& session, std::string_view host) const;

  /// About how much memory a client can make one handshake take.
  size_t handshake_bytes() const { return handshake_bytes_; }

  SSL_CTX* ssl_context() const { return ssl_context_.get(); }

 private:
  /// `create` without the proof.
  static Result<std::shared_ptr<const ServerContext>> build(ServerOptions options);
  explicit ServerContext(ServerOptions options);

  ServerOptions options_;
  HostMap<size_t> host_entries_;
  size_t handshake_bytes_;
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> ssl_context_;
};

}  // namespace twostep::tls
