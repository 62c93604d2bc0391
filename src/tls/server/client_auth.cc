#include "tls/server/client_auth.h"

#include <algorithm>
#include <utility>

#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <openssl/x509.h>

#include "base/bytes.h"
#include "base/text.h"
#include "tls/cert/ca_bundle.h"
#include "tls/cert/x509.h"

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
void expire_tickets_with(const STACK_OF(X509) * chain, SSL* ssl, WallTime now) {
  SSL_SESSION* session = SSL_get_session(ssl);
  int64_t lifetime = SSL_SESSION_get_timeout(session);
  for (size_t index = 0; index < sk_X509_num(chain); ++index) {
    lifetime = std::clamp<int64_t>(seconds_left(sk_X509_value(chain, index), now), 0, lifetime);
  }
  SSL_SESSION_set_timeout(session, static_cast<uint32_t>(lifetime));
}

}  // namespace

bool bind_tickets(SSL* ssl, std::string_view host, const std::optional<ClientAuth>& auth) {
  // The suite needs no place here: a resumed handshake chooses it afresh, under the current policy.
  const uint8_t mode = !auth ? 0 : auth->required ? 2 : 1;
  SHA256_CTX hash;
  SHA256_Init(&hash);
  SHA256_Update(&hash, &mode, sizeof mode);
  if (auth) SHA256_Update(&hash, auth->ca->digest().data(), auth->ca->digest().size());
  SHA256_Update(&hash, host.data(), host.size());
  uint8_t context[SHA256_DIGEST_LENGTH];
  SHA256_Final(context, &hash);
  return SSL_set_session_id_context(ssl, context, sizeof context) == 1;
}

void name_authorities(SSL* ssl, const CaBundle& ca) {
  bssl::UniquePtr<STACK_OF(CRYPTO_BUFFER)> subjects = ca.subjects();
  size_t bytes = 0;
  for (size_t index = 0; index < sk_CRYPTO_BUFFER_num(subjects.get()); ++index) {
    bytes += 2 + CRYPTO_BUFFER_len(sk_CRYPTO_BUFFER_value(subjects.get(), index));
  }
  if (bytes <= kMaxAuthorityBytes) SSL_set0_client_CAs(ssl, subjects.release());
}

Result<> verify_client_chain(SSL* ssl, const CaBundle& ca, WallTime now, uint8_t& alert) {
  alert = SSL_AD_BAD_CERTIFICATE;
  const bssl::UniquePtr<STACK_OF(X509)> chain = parse_chain(SSL_get0_peer_certificates(ssl));
  if (sk_X509_num(chain.get()) == 0) return fail("it is malformed");
  X509* leaf = sk_X509_value(chain.get(), 0);

  const bssl::UniquePtr<X509_STORE_CTX> check(X509_STORE_CTX_new());
  if (check == nullptr || !X509_STORE_CTX_init(check.get(), ca.store(), leaf, chain.get()) ||
      !X509_STORE_CTX_set_default(check.get(), "ssl_client")) {
    return fail("it could not be checked");
  }
  X509_STORE_CTX_set_time(check.get(), 0, WallClock::to_time_t(now));
  if (!ca.verify(check.get(), now)) {
    const int error = X509_STORE_CTX_get_error(check.get());
    alert = static_cast<uint8_t>(SSL_alert_from_verify_result(error));
    return fail("{}: {}", quote(common_name(X509_get_subject_name(leaf))),
                X509_verify_cert_error_string(error));
  }
  expire_tickets_with(X509_STORE_CTX_get0_chain(check.get()), ssl, now);
  return {};
}

Result<std::shared_ptr<const ClientIdentity>> identify_client(const SSL* ssl, const ClientAuth& auth,
                                                              WallTime now) {
  auto identity = std::make_shared<ClientIdentity>();
  identity->ca_digest = auth.ca->digest();
  const STACK_OF(CRYPTO_BUFFER)* chain = SSL_get0_peer_certificates(ssl);
  if (sk_CRYPTO_BUFFER_num(chain) == 0) {
    if (auth.required) return fail("its ticket holds none");
    return identity;
  }
  CRYPTO_BUFFER* der = sk_CRYPTO_BUFFER_value(chain, 0);
  const bssl::UniquePtr<X509> leaf(X509_parse_from_buffer(der));
  if (leaf == nullptr) return fail("it is malformed");
  identity->certificate = as_text(bytes_of(der));
  identity->common_name = common_name(X509_get_subject_name(leaf.get()));
  if (seconds_left(leaf.get(), now) < 0)
    return fail("{}: certificate has expired", quote(identity->common_name));
  return identity;
}

}  // namespace twostep::tls
