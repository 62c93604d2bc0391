#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <openssl/base.h>

#include "base/result.h"
#include "tls/cert/file_watch.h"
#include "tls/client/options.h"
#include "tls/handshake.h"
#include "tls/record/options.h"

namespace twostep::tls {

/// How much of a value for `ClientOptions::ciphers` BoringSSL can use.
enum class CipherMatch : uint8_t { kAll, kSome, kNone };
CipherMatch match_client_ciphers(const std::string& ciphers);

/// The tickets that one worker holds for one backend. Thread-safe, since a connection that has moved to
/// another worker may still be sent some.
class SessionCache {
 public:
  SessionCache();
  ~SessionCache();

  /// A resumed session is not verified again, so it is only good for the `scope` that it was made in.
  void add(const std::string& scope, bssl::UniquePtr<SSL_SESSION> session);
  bssl::UniquePtr<SSL_SESSION> take(const std::string& scope);
  void clear();

 private:
  std::mutex mutex_;
  std::string scope_;
  std::vector<bssl::UniquePtr<SSL_SESSION>> sessions_;  // Oldest first.
};

/// TLS towards one upstream. Thread-safe: only the client certificate and the authorities change.
class ClientContext {
 public:
  /// Blocks if it has to read the system's roots.
  static Result<std::shared_ptr<const ClientContext>> create(ClientOptions options);
  ~ClientContext();

  /// Begins a handshake. `host` is the server's name or IP address as configured; it is sent and verified
  /// unless the options name another. The context must outlive the handshake and its channel.
  /// If the options ask for "h2", a server that does not agree fails the handshake. `sessions` may be null.
  std::unique_ptr<Handshake> connect(std::string_view host, std::shared_ptr<SessionCache> sessions) const;

  /// Takes up a renewed client certificate and a changed `ca` file for later handshakes. Blocks; for one
  /// thread at a time.
  void refresh(WallTime now) const;

 private:
  class ClientHandshake;

  struct Identity {
    std::shared_ptr<const Credential> credential;
    std::shared_ptr<const CaBundle> ca;
    uint64_t id;  // Scopes sessions. Unlike an address, never that of an earlier identity or context.
  };

  ClientContext(ClientOptions options, bssl::UniquePtr<SSL_CTX> context);

  Identity identity() const;

  ClientOptions options_;
  bssl::UniquePtr<SSL_CTX> context_;
  mutable std::mutex mutex_;
  mutable Identity identity_;
  mutable std::string complaint_;  // The last reason that the certificate did not renew.
  mutable FileWatch ca_file_;
  // Backends are near and read whole requests, so small records would gain nothing.
  RecordOptions records_{.engine = Engine::kBoringSsl, .sizing = {.mode = SizingMode::kFixed}};
};

}  // namespace twostep::tls
