#include "tls/server/negotiation.h"

namespace twostep::tls {
namespace {

constexpr std::string_view kAcmeProtocol = "acme-tls/1";

/// RFC 8737 §3: an authority offers that protocol and no other.
bool is_from_validator(const Offer& offer) {
  return offer.protocols.size() == 1 + kAcmeProtocol.size() &&
         offer.protocol_names() == std::vector{kAcmeProtocol};
}

}  // namespace

void Negotiation::install_callbacks(SSL_CTX* context) {
  SSL_CTX_set_select_certificate_cb(
      context, [](const SSL_CLIENT_HELLO* hello) { return of(hello->ssl).on_hello(*hello); });
  // RFC 6066 §3: a server that uses the name says so.
  SSL_CTX_set_tlsext_servername_callback(context, [](SSL*, int*, void*) { return SSL_TLSEXT_ERR_OK; });
  SSL_CTX_set_cert_cb(
      context, [](SSL* ssl, void*) { return of(ssl).on_certificate_needed(ssl) ? 1 : 0; }, nullptr);
  const auto select_protocol = [](SSL* ssl, const uint8_t** name, uint8_t* size, const uint8_t*, unsigned,
                                  void*) {
    const Negotiation& self = of(ssl);
    if (self.alpn_.protocols.empty() && !self.session_.is_validation) return SSL_TLSEXT_ERR_NOACK;
    const std::optional<std::string_view> protocol = self.on_protocols();
    if (!protocol) return SSL_TLSEXT_ERR_ALERT_FATAL;
    *name = as_bytes(*protocol).data();
    *size = static_cast<uint8_t>(protocol->size());
    return SSL_TLSEXT_ERR_OK;
  };
  SSL_CTX_set_alpn_select_cb(context, select_protocol, nullptr);
}

Negotiation::Negotiation(const ServerContext& context, const Alpn& alpn, ListenerMetrics& metrics,
                         std::function<void()> wake)
    : context_(context), alpn_(alpn), metrics_(metrics), wake_(std::move(wake)) {}

Negotiation& Negotiation::of(const SSL* ssl) { return *static_cast<Negotiation*>(SSL_get_app_data(ssl)); }

bool Negotiation::attach(SSL* ssl) { return SSL_set_app_data(ssl, this) == 1; }

int Negotiation::step(SSL* ssl, WallTime now) {
  now_ = now;
  return SSL_get_error(ssl, SSL_do_handshake(ssl));
}

ssl_select_cert_result_t Negotiation::on_hello(const SSL_CLIENT_HELLO& hello) {
  // BoringSSL asks again after each wait for a certificate.
  if (session_.fingerprint.text().empty()) {
    const char* name = SSL_get_servername(hello.ssl, TLSEXT_NAMETYPE_host_name);
    if (name != nullptr) session_.server_name = canonical_host(name);
    hearing_.offer = Offer::of(hello);
    session_.fingerprint = Fingerprint::of(offer());
  }
  if (alpn_.find_validation && is_from_validator(offer())) return on_validation_hello(hello);
  std::optional<Candidates> candidates = context_.certificates()->find(session_.server_name, now_, wake_);
  if (!candidates) return ssl_select_cert_retry;
  Terms terms = context_.terms_for(session_.server_name);
  terms.ruling =
      find_ruling(context_.options().leanings, address_, session_.server_name, offer(), session_.fingerprint);
  return accept_hello(hello, std::move(*candidates), std::move(terms));
}

ssl_select_cert_result_t Negotiation::on_validation_hello(const SSL_CLIENT_HELLO& hello) {
  // The operator's policy could shut the authority out, as by asking it for a certificate.
  static const Policy kDefaultPolicy;
  if (!std::exchange(session_.is_validation, true)) {
    validation_ = alpn_.find_validation(session_.server_name, wake_);
    if (validation_.valid()) return ssl_select_cert_retry;
  }
  Candidates candidates;
  if (validation_.valid()) {
    if (validation_.wait_for(Duration::zero()) != std::future_status::ready) return ssl_select_cert_retry;
    if (CredentialPtr credential = validation_.get()) candidates.push_back({std::move(credential)});
  }
  SSL_set_options(hello.ssl, SSL_OP_NO_TICKET);
  Terms terms = context_.terms_for({});
  terms.policy = &kDefaultPolicy;
  return accept_hello(hello, std::move(candidates), std::move(terms));
}

ssl_select_cert_result_t Negotiation::accept_hello(const SSL_CLIENT_HELLO& hello, Candidates candidates,
                                                   Terms terms) {
  candidates_ = std::move(candidates);
  terms.keys = kinds_of(candidates_);
  terms.protocols = alpn_.protocols;
  hearing_.terms = std::move(terms);
  wire_suites_ = {hello.cipher_suites, hello.cipher_suites_len};
  session_.ech = ech_outcome(hello.ssl, offer(), session_.server_name, context_.options().ech_keys.get());
  metrics_.count_ech(session_.ech);
  if (apply_policy(hello.ssl)) return ssl_select_cert_success;
  refuse(hello.ssl, SSL_AD_INTERNAL_ERROR, {Failure::kInternal});
  return ssl_select_cert_error;
}

bool Negotiation::apply_policy(SSL* ssl) {
  const Policy& policy = *hearing_.terms.policy;
  if (const std::optional<ClientAuth>& auth = policy.client_auth) {
    const int mode = SSL_VERIFY_PEER | (auth->required ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0);
    SSL_set_custom_verify(ssl, mode, [](SSL* self, uint8_t* alert) {
      return of(self).on_client_certificate(self, *alert) ? ssl_verify_ok : ssl_verify_invalid;
    });
    client_check_.emplace(*auth).name_authorities(ssl);
  }
  return SSL_set_min_proto_version(ssl,
                                   policy.min_version == Version::kTls13 ? TLS1_3_VERSION : TLS1_2_VERSION) &&
         ClientCheck::bind_tickets(ssl, session_.server_name, client_check_);
}

bool Negotiation::on_certificate_needed(SSL* ssl) {
  const Version version = SSL_version(ssl) == TLS1_3_VERSION ? Version::kTls13 : Version::kTls12;
  const Selection& selection = hearing_.selection = choose_suite_and_tier(offer(), version, hearing_.terms);
  session_.choice = selection.choice;
  if (selection.refusal) {
    const bool unknown_name = selection.refusal == Failure::kNoCertificate && !session_.server_name.empty();
    return refuse(ssl, unknown_name ? SSL_AD_UNRECOGNIZED_NAME : SSL_AD_HANDSHAKE_FAILURE,
                  {*selection.refusal});
  }
  session_.credential = choose_certificate(offer(), *session_.choice.suite, candidates_[selection.tier]);
  if (!session_.is_validation) metrics_.count_choice(session_.choice);
  if (install_certificate(ssl) && enforce_suite(ssl)) return true;
  return refuse(ssl, SSL_AD_INTERNAL_ERROR,
                {Failure::kInternal, "the certificate or suite could not be set"});
}

bool Negotiation::install_certificate(SSL* ssl) {
  static constexpr SSL_PRIVATE_KEY_METHOD kSigner = {
      .sign =
          [](SSL* self, uint8_t* out, size_t* size, size_t room, uint16_t algorithm, const uint8_t* in,
             size_t in_size) {
            return of(self).on_signature_needed(algorithm, {in, in_size}, {out, room}, *size);
          },
      .decrypt = [](SSL*, uint8_t*, size_t*, size_t, const uint8_t*,
                    size_t) { return ssl_private_key_failure; },
      .complete = [](SSL* self, uint8_t* out, size_t* size,
                     size_t room) { return of(self).on_signature_due({out, room}, *size); }};
  // Static RSA decrypts, which stays with BoringSSL.
  if (session_.choice.suite->exchange != Exchange::kStaticRsa)
    signer_ = RsaSigner::create(*session_.credential, context_.options().records.signing_kernel());
  return session_.credential->install(ssl, now_, signer_ ? &kSigner : nullptr);
}

ssl_private_key_result_t Negotiation::on_signature_needed(uint16_t algorithm, Bytes message, MutableBytes out,
                                                          size_t& size) {
  if (!signer_->prepare(algorithm, message)) return ssl_private_key_failure;
  if (!yield_ || !signer_->wants_company() || !yield_()) return on_signature_due(out, size);
  signer_->stand_by();
  return ssl_private_key_retry;
}

ssl_private_key_result_t Negotiation::on_signature_due(MutableBytes out, size_t& size) {
  const Bytes signature = signer_->finish();
  if (signature.empty() || signature.size() > out.size()) return ssl_private_key_failure;
  std::ranges::copy(signature, out.begin());
  size = signature.size();
  return ssl_private_key_success;
}

bool Negotiation::enforce_suite(SSL* ssl) {
  const Suite& suite = *session_.choice.suite;
  if (suite.version() == Version::kTls12)
    return SSL_set_strict_cipher_list(ssl, std::string(suite.openssl_name).c_str());
  if (!steering_.begin(wire_suites_, suite)) return true;
  SSL_set_info_callback(ssl, [](const SSL* self, int event, int) {
    if (event == SSL_CB_ACCEPT_LOOP && SSL_get_pending_cipher(self) != nullptr) of(self).steering_.restore();
  });
  return true;
}

std::optional<std::string_view> Negotiation::on_protocols() const {
  if (session_.is_validation) return kAcmeProtocol;
  const std::string* protocol = choose_protocol(offer(), *session_.choice.suite, alpn_.protocols);
  return protocol != nullptr ? std::optional<std::string_view>(*protocol) : std::nullopt;
}

bool Negotiation::on_client_certificate(SSL* ssl, uint8_t& alert) {
  const auto verdict = client_check_->verify(ssl, now_);
  if (verdict) return true;
  alert = verdict.error().alert;
  refusal_ = {verdict.error().failure, verdict.error().detail};
  return false;
}

bool Negotiation::finish(SSL* ssl) {
  SSL_set_info_callback(ssl, nullptr);
  SSL_set_app_data(ssl, nullptr);
  if (SSL_CIPHER_get_protocol_id(SSL_get_current_cipher(ssl)) != session_.choice.suite->id) {
    return refuse(ssl, SSL_AD_INTERNAL_ERROR, {Failure::kInternal, "BoringSSL did not use the chosen suite"});
  }
  if (client_check_) {
    auto identity = client_check_->identify(ssl, now_);
    if (!identity)
      return refuse(ssl, identity.error().alert, {identity.error().failure, identity.error().detail});
    session_.client = std::move(*identity);
  }
  const uint8_t* protocol = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl, &protocol, &size);
  session_.alpn = as_text({protocol, size});
  session_.resumed = SSL_session_reused(ssl) != 0;
  // A resumed TLS 1.2 session makes no exchange, but remembers its first.
  const bool exchanged = !session_.resumed || session_.choice.suite->version() == Version::kTls13;
  if (const uint16_t group = SSL_get_curve_id(ssl); exchanged && group != 0)
    session_.key_exchange = static_cast<KeyExchange>(group);
  return true;
}

// Sending the alert here keeps BoringSSL from calling every refusal an internal error.
bool Negotiation::refuse(SSL* ssl, uint8_t alert, Refusal refusal) {
  SSL_send_fatal_alert(ssl, alert);
  refusal_ = std::move(refusal);
  return false;
}

}  // namespace twostep::tls
