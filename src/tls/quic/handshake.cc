#include "tls/quic/handshake.h"

namespace twostep::tls {

/// BoringSSL's calls, turned into ours.
struct QuicHandshake::Method {
  static int slot() {
    static const int kSlot = SSL_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
    return kSlot;
  }

  static QuicHandshake& of(const SSL* ssl) {
    return *static_cast<QuicHandshake*>(SSL_get_ex_data(ssl, slot()));
  }

  static Level level_of(ssl_encryption_level_t level) {
    if (level == ssl_encryption_initial) return Level::kInitial;
    return level == ssl_encryption_handshake ? Level::kHandshake : Level::kApplication;
  }

  static ssl_encryption_level_t library_level(Level level) {
    if (level == Level::kInitial) return ssl_encryption_initial;
    return level == Level::kHandshake ? ssl_encryption_handshake : ssl_encryption_application;
  }

  template <Direction kDirection>
  static int set_secret(SSL* ssl, ssl_encryption_level_t level, const SSL_CIPHER* cipher,
                        const uint8_t* secret, size_t size) {
    QuicHandshake& self = of(ssl);
    // Packets are protected with the suite that was chosen, so it must be the one that the client was told.
    return level != ssl_encryption_early_data &&
           SSL_CIPHER_get_protocol_id(cipher) == self.session().choice.suite->id &&
           self.on_secret(level_of(level), kDirection, {secret, size});
  }

  static int add_data(SSL* ssl, ssl_encryption_level_t level, const uint8_t* data, size_t size) {
    return of(ssl).transport_.send_messages(level_of(level), {data, size});
  }

  static int send_alert(SSL* ssl, ssl_encryption_level_t, uint8_t alert) {
    if (!of(ssl).alert_) of(ssl).alert_ = alert;
    return 1;
  }

  static bool install(SSL* ssl, QuicHandshake& handshake) {
    static constexpr SSL_QUIC_METHOD kMethod = {set_secret<Direction::kIn>, set_secret<Direction::kOut>,
                                                add_data, [](SSL*) { return 1; }, send_alert};
    SSL_set_quic_use_legacy_codepoint(ssl, 0);
    return SSL_set_ex_data(ssl, slot(), &handshake) && SSL_set_quic_method(ssl, &kMethod);
  }
};

QuicHandshake::QuicHandshake(Transport& transport, const ServerContext& context, ListenerMetrics& metrics,
                             WallTime now, std::function<void()> wake)
    : ServerHandshakeBase(context, Alpn::http3(), metrics, now, std::move(wake)), transport_(transport) {}

bool QuicHandshake::receive(Level level, Bytes messages) {
  if (outcome()) return false;
  if (ssl() == nullptr && (begin() == HandshakeStatus::kFailed || !Method::install(ssl(), *this))) {
    fail({Failure::kInternal, "out of memory"});
    return false;
  }
  const bool is_expected = SSL_quic_read_level(ssl()) == Method::library_level(level);
  if (is_expected &&
      SSL_provide_quic_data(ssl(), Method::library_level(level), messages.data(), messages.size()))
    return true;
  alert_ = SSL_AD_UNEXPECTED_MESSAGE;
  fail({is_expected ? Failure::kMessageTooLarge : Failure::kProtocolError});
  return false;
}

HandshakeStatus QuicHandshake::advance(WallTime now) {
  if (outcome()) return *outcome();
  const HandshakeStatus status = step(now);
  return status == HandshakeStatus::kDone ? succeed(now) : status;
}

bool QuicHandshake::on_secret(Level level, Direction direction, Bytes secret) {
  if (level != Level::kHandshake || direction != Direction::kOut)
    return transport_.install_secret(level, direction, secret);
  const uint8_t* theirs = nullptr;
  size_t size = 0;
  SSL_get_peer_quic_transport_params(ssl(), &theirs, &size);
  const auto cipher = static_cast<crypto::Cipher>(session().choice.suite->bulk);
  const std::optional<std::string> ours = transport_.exchange_parameters({theirs, size}, cipher, secret);
  return ours && SSL_set_quic_transport_params(ssl(), as_bytes(*ours).data(), ours->size());
}

}  // namespace twostep::tls
