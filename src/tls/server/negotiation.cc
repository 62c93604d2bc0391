#include "tls/server/negotiation.h"

#include <openssl/bytestring.h>

#include "tls/policy/selection.h"

namespace twostep::tls {
namespace {

/// Whether an ALPN list (RFC 7301 §3.1) holds `protocol`.
bool lists_protocol(Bytes list, std::string_view protocol) {
  CBS rest;
  CBS name;
  CBS_init(&rest, list.data(), list.size());
  while (CBS_get_u8_length_prefixed(&rest, &name)) {
    if (as_text({CBS_data(&name), CBS_len(&name)}) == protocol) return true;
  }
  return false;
}

constexpr std::string_view kAcmeProtocol = "acme-tls/1";

/// RFC 8737 §3: an authority offers that protocol and no other.
bool is_from_validator(const SSL_CLIENT_HELLO& hello) {
  constexpr size_t kLengthFields = 3;
  const uint8_t* data = nullptr;
  size_t size = 0;
  return SSL_early_callback_ctx_extension_get(&hello, TLSEXT_TYPE_application_layer_protocol_negotiation,
                                              &data, &size) &&
         size == kLengthFields + kAcmeProtocol.size() &&
         lists_protocol(Bytes(data, size).subspan(2), kAcmeProtocol);
}

/// RFC 9113 §9.2.2: HTTP/2 needs an ephemeral key exchange and an AEAD.
bool fits_http2(const Suite& suite) {
  return suite.bulk != Bulk::kAesCbc && suite.exchange != Exchange::kStaticRsa;
}

}  // namespace

void Negotiation::install_callbacks(SSL_CTX* context) {
  SSL_CTX_set_select_certificate_cb(
      context, [](const SSL_CLIENT_HELLO* hello) { return of(hello->ssl).on_hello(*hello); });
  // RFC 6066 §3: a server that uses the name says so.
  SSL_CTX_set_tlsext_servername_callback(context, [](SSL*, int*, void*) { return SSL_TLSEXT_ERR_OK; });
  SSL_CTX_set_cert_cb(
      context, [](SSL* ssl, void*) { return of(ssl).on_certificate_needed(ssl) ? 1 : 0; }, nullptr);
  const auto select_protocol = [](SSL* ssl, const uint8_t** name, uint8_t* size, const uint8_t* list,
                                  unsigned list_size, void*) {
    const Negotiation& self = of(ssl);
    if (self.alpn_.protocols.empty() && !self.session_.is_validation) return SSL_TLSEXT_ERR_NOACK;
    const std::optional<std::string_view> protocol = self.on_protocols({list, list_size});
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
  const char* name = SSL_get_servername(hello.ssl, TLSEXT_NAMETYPE_host_name);
  if (name != nullptr) session_.server_name = canonical_host(name);
  session_.fingerprint = Fingerprint::of(hello);
  if (alpn_.find_validation && is_from_validator(hello)) return on_validation_hello(hello);
  std::optional<Candidates> candidates = context_.certificates()->find(session_.server_name, now_, wake_);
  if (!candidates) return ssl_select_cert_retry;
  return accept_hello(hello, std::move(*candidates), context_.policy_for(session_.server_name));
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
  return accept_hello(hello, std::move(candidates), kDefaultPolicy);
}

ssl_select_cert_result_t Negotiation::accept_hello(const SSL_CLIENT_HELLO& hello, Candidates candidates,
                                                   const Policy& policy) {
  candidates_ = std::move(candidates);
  hello_ = ClientHello::view(hello);
  if (const EchKeys* ech_keys = context_.options().ech_keys.get(); ech_keys != nullptr || observer_) {
    session_.ech = ech_outcome(hello, session_.server_name, ech_keys);
    metrics_.count_ech(session_.ech);
  }
  policy_ = &policy;
  if (apply_policy(hello.ssl)) return ssl_select_cert_success;
  refuse(hello.ssl, SSL_AD_INTERNAL_ERROR, {Failure::kInternal});
  return ssl_select_cert_error;
}

bool Negotiation::apply_policy(SSL* ssl) {
  if (const std::optional<ClientAuth>& auth = policy_->client_auth) {
    const int mode = SSL_VERIFY_PEER | (auth->required ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0);
    SSL_set_custom_verify(ssl, mode, [](SSL* self, uint8_t* alert) {
      return of(self).on_client_certificate(self, *alert) ? ssl_verify_ok : ssl_verify_invalid;
    });
    client_check_.emplace(*auth).name_authorities(ssl);
  }
  return SSL_set_min_proto_version(
             ssl, policy_->min_version == Version::kTls13 ? TLS1_3_VERSION : TLS1_2_VERSION) &&
         ClientCheck::bind_tickets(ssl, session_.server_name, client_check_);
}

bool Negotiation::on_certificate_needed(SSL* ssl) {
  const Version version = SSL_version(ssl) == TLS1_3_VERSION ? Version::kTls13 : Version::kTls12;
  if (observer_) observer_(hello_, version);
  Selection selection =
      choose_suite_and_certificate(hello_, version, *policy_, candidates_, context_.options());
  session_.choice = selection.choice;
  session_.credential = std::move(selection.credential);
  if (selection.refusal) {
    const bool unknown_name = selection.refusal == Failure::kNoCertificate && !session_.server_name.empty();
    return refuse(ssl, unknown_name ? SSL_AD_UNRECOGNIZED_NAME : SSL_AD_HANDSHAKE_FAILURE,
                  {*selection.refusal});
  }
  if (!session_.is_validation) metrics_.count_choice(session_.choice);
  if (session_.credential->install(ssl, now_) && enforce_suite(ssl)) return true;
  return refuse(ssl, SSL_AD_INTERNAL_ERROR,
                {Failure::kInternal, "the certificate or suite could not be set"});
}

bool Negotiation::enforce_suite(SSL* ssl) {
  const Suite& suite = *session_.choice.suite;
  if (suite.version() == Version::kTls12)
    return SSL_set_strict_cipher_list(ssl, std::string(suite.openssl_name).c_str());
  if (!steering_.begin(hello_.suites, suite)) return true;
  SSL_set_info_callback(ssl, [](const SSL* self, int event, int) {
    if (event == SSL_CB_ACCEPT_LOOP && SSL_get_pending_cipher(self) != nullptr) of(self).steering_.restore();
  });
  return true;
}

std::optional<std::string_view> Negotiation::on_protocols(Bytes offered) const {
  if (session_.is_validation) return kAcmeProtocol;
  for (const std::string& protocol : alpn_.protocols) {
    if (protocol == "h2" && !fits_http2(*session_.choice.suite)) continue;
    if (lists_protocol(offered, protocol)) return protocol;
  }
  return std::nullopt;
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
  return true;
}

// Sending the alert here keeps BoringSSL from calling every refusal an internal error.
bool Negotiation::refuse(SSL* ssl, uint8_t alert, Refusal refusal) {
  SSL_send_fatal_alert(ssl, alert);
  refusal_ = std::move(refusal);
  return false;
}

}  // namespace twostep::tls
