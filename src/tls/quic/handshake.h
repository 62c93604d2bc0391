#pragma once

#include "tls/record/traffic_metrics.h"
#include "tls/server/handshake_base.h"

namespace twostep::tls {

/// The server's side of a handshake in QUIC's CRYPTO frames (RFC 9001 §4). It offers HTTP/3 alone.
class QuicHandshake final : public ServerHandshakeBase {
 public:
  /// RFC 9001 §4.1.4, without early data.
  enum class Level : uint8_t { kInitial, kHandshake, kApplication };

  /// What TLS gives to QUIC. False fails the handshake.
  class Transport {
   public:
    /// Returns the server's transport parameters, or nothing to refuse the client's. `secret` protects the
    /// server's Handshake packets, in which they will go.
    virtual std::optional<std::string> exchange_parameters(Bytes of_client, crypto::Cipher, Bytes secret) = 0;

    /// Each of the other three secrets.
    virtual bool install_secret(Level, Direction, Bytes secret) = 0;

    virtual bool send_messages(Level, Bytes messages) = 0;

   protected:
    ~Transport() = default;
  };

  QuicHandshake(Transport& transport, const ServerContext& context, ListenerMetrics& metrics, WallTime now,
                std::function<void()> wake);

  /// Queues what a CRYPTO frame holds, which costs little. False if that fails the handshake.
  [[nodiscard]] bool receive(Level level, Bytes messages);

  /// Works through what has been queued.
  HandshakeStatus advance(WallTime now);

  /// After a failure, the alert that the client is due.
  uint8_t alert() const { return alert_.value_or(SSL_AD_INTERNAL_ERROR); }

 private:
  struct Method;

  bool on_secret(Level level, Direction direction, Bytes secret);

  Transport& transport_;
  std::optional<uint8_t> alert_;
};

}  // namespace twostep::tls
