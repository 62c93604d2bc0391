#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <openssl/ssl.h>

#include "base/time.h"
#include "tls/cert/store.h"
#include "tls/policy/client_hello.h"
#include "tls/server/client_auth.h"
#include "tls/server/context.h"
#include "tls/server/failure.h"
#include "tls/server/listener_metrics.h"
#include "tls/server/session.h"
#include "tls/server/steering.h"

namespace twostep::tls {

struct Refusal {
  Failure failure;
  std::string detail = {};

  /// The client's own, which it reported with that alert.
  static Refusal from_alert(uint8_t alert) {
    return {failure_from_alert(alert), SSL_alert_desc_string_long(alert)};
  }
};

/// Answers the questions that BoringSSL asks during one server handshake: which policy, certificate, suite
/// and protocol, and whether to trust the client.
class Negotiation {
 public:
  /// Routes the questions of every handshake on `context` to the `Negotiation` attached to it.
  static void install_callbacks(SSL_CTX* context);

  Negotiation(const ServerContext& context, const Alpn& alpn, ListenerMetrics& metrics,
              std::function<void()> wake);

  /// Starts answering for `ssl`, until `finish` or the end of `ssl`.
  [[nodiscard]] bool attach(SSL* ssl);

  /// Runs `SSL_do_handshake` as of `now`, and returns what `SSL_get_error` makes of it.
  int step(SSL* ssl, WallTime now);

  /// Checks a finished handshake against what was chosen, and completes the session. False is a refusal.
  [[nodiscard]] bool finish(SSL* ssl);

  /// Set if one of the answers ended the handshake.
  const std::optional<Refusal>& refusal() const { return refusal_; }

  Session& session() { return session_; }
  const Session& session() const { return session_; }

  /// `observer` will be shown the hello once its version is settled.
  void observe(HelloObserver observer) { observer_ = std::move(observer); }

 private:
  static Negotiation& of(const SSL* ssl);

  // In the order in which BoringSSL asks.
  ssl_select_cert_result_t on_hello(const SSL_CLIENT_HELLO& hello);
  ssl_select_cert_result_t on_validation_hello(const SSL_CLIENT_HELLO& hello);
  bool on_certificate_needed(SSL* ssl);
  std::optional<std::string_view> on_protocols(Bytes offered) const;
  bool on_client_certificate(SSL* ssl, uint8_t& alert);

  ssl_select_cert_result_t accept_hello(const SSL_CLIENT_HELLO& hello, Candidates candidates,
                                        const Policy& policy);
  bool apply_policy(SSL* ssl);
  bool enforce_suite(SSL* ssl);
  bool refuse(SSL* ssl, uint8_t alert, Refusal refusal);

  const ServerContext& context_;
  const Alpn& alpn_;
  ListenerMetrics& metrics_;
  std::function<void()> wake_;
  HelloObserver observer_;
  WallTime now_;
  const Policy* policy_ = nullptr;
  std::optional<ClientCheck> client_check_;
  Candidates candidates_;
  std::future<CredentialPtr> validation_;
  ClientHello hello_;  // Valid from `on_hello` to `on_certificate_needed`, which follows at once.
  Steering steering_;
  Session session_;
  std::optional<Refusal> refusal_;
};

}  // namespace twostep::tls
