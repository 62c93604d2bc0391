#include "tls/server/client_auth.h"

#include <algorithm>
#include <span>
#include <utility>

#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <openssl/x509.h>

#include "base/bytes.h"
#include "base/text.h"
#include "tls/cert/ca_bundle.h"
#include "tls/cert/crl_set.h"

namespace twostep::tls {
namespace {

// The list has a 16-bit length, and some clients take no handshake message longer than a record.
constexpr size_t kMaxAuthorityBytes = 15 << 10;

/// Negative once it has expired.
int64_t seconds_left(const X509* certificate, WallTime now) {
  return (to_date(X509_get0_notAfter(certificate)) - to_date(now)).count();
}

/// Leaf first; null if one does not parse.
bssl::UniquePtr<STACK_OF(X509)> parse_chain(const STACK_OF(CRYPTO_BUFFER) * buffers) {
  bssl::UniquePtr<STACK_OF(X509)> chain(sk_X509_new_null());
  for (size_t index = 0; chain != nullptr && index < sk_CRYPTO_BUFFER_num(buffers); ++index) {
    bssl::UniquePtr<X509> certificate(X509_parse_from_buffer(sk_CRYPTO_BUFFER_value(buffers, index)));
    if (certificate == nullptr || !bssl::PushToStack(chain.get(), std::move(certificate))) return nullptr;
  }
  return chain;
}

/// Once a ticket is void the client makes a full handshake, in which it can show a renewed certificate.
void expire_tickets_with(const std::vector<X509Ptr>& chain, SSL* ssl, WallTime now) {
  SSL_SESSION* session = SSL_get_session(ssl);
  int64_t lifetime = SSL_SESSION_get_timeout(session);
  for (const X509Ptr& certificate : chain)
    lifetime = std::clamp<int64_t>(seconds_left(certificate.get(), now), 0, lifetime);
  SSL_SESSION_set_timeout(session, static_cast<uint32_t>(lifetime));
}

/// Verification may stop at an intermediate in `ca`, which an authority above it can still revoke.
std::vector<X509Ptr> with_higher_authorities(const std::vector<X509Ptr>& verified, const CaBundle& ca) {
  std::vector<X509Ptr> chain;
  chain.reserve(verified.size());
  for (const X509Ptr& certificate : verified) chain.push_back(bssl::UpRef(certificate));
  while (!is_root(chain.back().get())) {
    X509* issuer = ca.issuer_of(chain.back().get());
    // Authorities may sign each other in a ring.
    if (issuer == nullptr || std::ranges::count(chain, issuer, &X509Ptr::get) != 0) break;
    chain.push_back(bssl::UpRef(issuer));
  }
  return chain;
}

tl::unexpected<ClientCheck::Rejection> reject(std::string detail, int alert = SSL_AD_BAD_CERTIFICATE,
                                              Failure failure = Failure::kClientCertificateInvalid) {
  return tl::unexpected(ClientCheck::Rejection{failure, static_cast<uint8_t>(alert), std::move(detail)});
}

std::string about_client(const X509* leaf, std::string_view problem) {
  return fmt::format("{}: {}", quote(common_name(X509_get_subject_name(leaf))), problem);
}

bool is_trusted_under(const ClientIdentity& client, const ClientTrust::Edition& trust) {
  if (client.ca_digest != trust.ca->digest()) return false;
  if (trust.crl == nullptr || client.certificate.empty()) return true;
  if (!client.issuers) return false;
  std::vector<X509Ptr> chain;
  chain.push_back(parse_certificate(as_bytes(client.certificate)));
  for (const std::string& issuer : *client.issuers) chain.push_back(parse_certificate(as_bytes(issuer)));
  return std::ranges::count(chain, nullptr, &X509Ptr::get) == 0 && !trust.crl->check(chain);
}

}  // namespace

bool ClientCheck::bind_tickets(SSL* ssl, std::string_view host, const std::optional<ClientCheck>& check) {
  // The suite needs no place here: a resumed handshake chooses it afresh, under the current policy.
  constexpr uint8_t kWithLists = 4;
  const CrlSet* crl = check ? check->trust_.crl.get() : nullptr;
  const uint8_t mode = (!check ? 0 : check->required_ ? 2 : 1) | (crl != nullptr ? kWithLists : 0);
  SHA256_CTX hash;
  SHA256_Init(&hash);
  SHA256_Update(&hash, &mode, sizeof mode);
  if (check) SHA256_Update(&hash, check->trust_.ca->digest().data(), check->trust_.ca->digest().size());
  // So a revoked client makes a full handshake, in which it can show another certificate.
  if (crl != nullptr) SHA256_Update(&hash, crl->digest().data(), crl->digest().size());
  SHA256_Update(&hash, host.data(), host.size());
  uint8_t context[SHA256_DIGEST_LENGTH];
  SHA256_Final(context, &hash);
  return SSL_set_session_id_context(ssl, context, sizeof context) == 1;
}

void ClientCheck::name_authorities(SSL* ssl) const {
  bssl::UniquePtr<STACK_OF(CRYPTO_BUFFER)> subjects = trust_.ca->subjects();
  size_t bytes = 0;
  for (size_t index = 0; index < sk_CRYPTO_BUFFER_num(subjects.get()); ++index) {
    bytes += 2 + CRYPTO_BUFFER_len(sk_CRYPTO_BUFFER_value(subjects.get(), index));
  }
  if (bytes <= kMaxAuthorityBytes) SSL_set0_client_CAs(ssl, subjects.release());
}

tl::expected<void, ClientCheck::Rejection> ClientCheck::verify(SSL* ssl, WallTime now) {
  return verify_chain(ssl, now).map(
      [&](const std::vector<X509Ptr>& chain) { expire_tickets_with(chain, ssl, now); });
}

tl::expected<std::vector<X509Ptr>, ClientCheck::Rejection> ClientCheck::verify_chain(const SSL* ssl,
                                                                                     WallTime now) {
  const bssl::UniquePtr<STACK_OF(X509)> sent = parse_chain(SSL_get0_peer_certificates(ssl));
  if (sk_X509_num(sent.get()) == 0) return reject("it is malformed");
  X509* leaf = sk_X509_value(sent.get(), 0);

  const bssl::UniquePtr<X509_STORE_CTX> check(X509_STORE_CTX_new());
  if (check == nullptr || !X509_STORE_CTX_init(check.get(), trust_.ca->store(), leaf, sent.get()) ||
      !X509_STORE_CTX_set_default(check.get(), "ssl_client")) {
    return reject("it could not be checked");
  }
  X509_STORE_CTX_set_time(check.get(), 0, WallClock::to_time_t(now));
  if (!trust_.ca->verify(check.get(), now)) {
    const int error = X509_STORE_CTX_get_error(check.get());
    return reject(about_client(leaf, X509_verify_cert_error_string(error)),
                  SSL_alert_from_verify_result(error));
  }
  std::vector<X509Ptr> chain;
  for (X509* certificate : X509_STORE_CTX_get0_chain(check.get())) chain.push_back(bssl::UpRef(certificate));
  if (trust_.crl == nullptr) return chain;

  const std::vector<X509Ptr> whole = with_higher_authorities(chain, *trust_.ca);
  if (const std::optional<CrlSet::Objection> objection = trust_.crl->check(whole)) {
    std::string detail = about_client(leaf, objection->words);
    if (objection->kind == CrlSet::Objection::Kind::kBadSignature) return reject(std::move(detail));
    return reject(std::move(detail), SSL_AD_CERTIFICATE_REVOKED, Failure::kClientCertificateRevoked);
  }
  std::vector<std::string>& issuers = issuers_.emplace();
  for (const X509Ptr& issuer : std::span(whole).subspan(1))
    issuers.emplace_back(as_text(bytes_of(encode_certificate(issuer.get()).get())));
  return chain;
}

tl::expected<std::shared_ptr<const ClientIdentity>, ClientCheck::Rejection> ClientCheck::identify(
    const SSL* ssl, WallTime now) {
  auto identity = std::make_shared<ClientIdentity>();
  identity->ca_digest = trust_.ca->digest();
  identity->judged_edition = trust_.id;
  identity->trusted = true;
  const STACK_OF(CRYPTO_BUFFER)* sent = SSL_get0_peer_certificates(ssl);
  if (sk_CRYPTO_BUFFER_num(sent) == 0) {
    if (required_) return reject("its ticket holds none");
    return identity;
  }
  CRYPTO_BUFFER* der = sk_CRYPTO_BUFFER_value(sent, 0);
  const bssl::UniquePtr<X509> leaf(X509_parse_from_buffer(der));
  if (leaf == nullptr) return reject("it is malformed");
  identity->certificate = as_text(bytes_of(der));
  identity->common_name = common_name(X509_get_subject_name(leaf.get()));
  identity->subject = distinguished_name(X509_get_subject_name(leaf.get()));
  if (seconds_left(leaf.get(), now) < 0)
    return reject(about_client(leaf.get(), "certificate has expired"), SSL_AD_CERTIFICATE_EXPIRED);

  // A ticket holds what the client sent, but later lists must be held against the chain that verifies.
  if (trust_.crl != nullptr && !issuers_) {
    if (const auto verdict = verify_chain(ssl, now); !verdict) return tl::unexpected(verdict.error());
  }
  identity->issuers = std::move(issuers_);
  return identity;
}

bool is_still_trusted(const ClientIdentity& client, const ClientTrust& trust) {
  if (client.judged_edition != trust.current_id()) {
    const ClientTrust::Edition edition = trust.current();
    client.judged_edition = edition.id;
    client.trusted = is_trusted_under(client, edition);
  }
  return client.trusted;
}

}  // namespace twostep::tls
