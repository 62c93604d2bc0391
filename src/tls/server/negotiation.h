#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <openssl/ssl.h>

#include "base/time.h"
#include "tls/cert/store.h"
#include "tls/policy/selection.h"
#include "tls/server/client_auth.h"
#include "tls/server/context.h"
#include "tls/server/failure.h"
#include "tls/server/listener_metrics.h"
#include "tls/server/rsa_signer.h"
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

  /// Where the client is, for `tls.leanings`.
  void locate(const std::optional<IpAddress>& address) { address_ = address; }

  void share_signatures(std::function<bool()> yield) { yield_ = std::move(yield); }

  /// Null until the hello has met its terms. The step in which it does also ends with the answer or a
  /// refusal.
  Hearing* hearing() { return hearing_.terms.policy != nullptr ? &hearing_ : nullptr; }
  const Hearing* hearing() const { return hearing_.terms.policy != nullptr ? &hearing_ : nullptr; }

  /// Empty before the hello.
  const Offer& offer() const { return hearing_.offer; }

 private:
  static Negotiation& of(const SSL* ssl);

  // In the order in which BoringSSL asks.
  ssl_select_cert_result_t on_hello(const SSL_CLIENT_HELLO& hello);
  ssl_select_cert_result_t on_validation_hello(const SSL_CLIENT_HELLO& hello);
  bool on_certificate_needed(SSL* ssl);
  std::optional<std::string_view> on_protocols() const;
  ssl_private_key_result_t on_signature_needed(uint16_t algorithm, Bytes message, MutableBytes out,
                                               size_t& size);
  ssl_private_key_result_t on_signature_due(MutableBytes out, size_t& size);
  bool on_client_certificate(SSL* ssl, uint8_t& alert);

  ssl_select_cert_result_t accept_hello(const SSL_CLIENT_HELLO& hello, Candidates candidates, Terms terms);
  bool apply_policy(SSL* ssl);
  bool install_certificate(SSL* ssl);
  bool enforce_suite(SSL* ssl);
  bool refuse(SSL* ssl, uint8_t alert, Refusal refusal);

  const ServerContext& context_;
  const Alpn& alpn_;
  ListenerMetrics& metrics_;
  std::function<void()> wake_;
  std::function<bool()> yield_;
  std::optional<IpAddress> address_;
  WallTime now_;
  Hearing hearing_;
  std::optional<ClientCheck> client_check_;
  Candidates candidates_;
  std::future<CredentialPtr> validation_;
  Bytes wire_suites_;  // Valid from `on_hello` to `on_certificate_needed`, which follows at once.
  Steering steering_;
  Session session_;
  std::unique_ptr<RsaSigner> signer_;  // It refers to the session's credential.
  std::optional<Refusal> refusal_;
};

}  // namespace twostep::tls
