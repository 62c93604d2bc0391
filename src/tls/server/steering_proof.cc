#include "tls/server/steering_proof.h"

#include <utility>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "tls/cert/self_signed.h"
#include "tls/cert/store.h"
#include "tls/record/takeover.h"
#include "tls/server/handshake.h"

namespace twostep::tls {
namespace {

Result<> shake_hands(const ServerContext& context, const Suite& expected) {
  const bssl::UniquePtr<SSL_CTX> client_context(SSL_CTX_new(TLS_method()));
  const bssl::UniquePtr<SSL> client(SSL_new(client_context.get()));
  if (client == nullptr) return fail("out of memory");
  SSL_set_connect_state(client.get());

  metrics::Registry scratch;
  ListenerMetrics metrics(scratch, "proof");
  const WallTime now = WallClock::now();
  ServerHandshake server(context, metrics, now, [] {});
  Buffer to_server;
  Buffer to_client;
  HandshakeStatus status = HandshakeStatus::kNeedInput;
  for (int flight = 0; flight < 3 && status == HandshakeStatus::kNeedInput; ++flight) {
    use_buffers(client.get(), to_client, to_server);
    SSL_do_handshake(client.get());
    ERR_clear_error();
    status = server.advance(to_server, to_client, now);
  }
  if (status == HandshakeStatus::kFailed)
    return fail("a trial of {} failed: {}", expected.name, server.failure());
  if (status != HandshakeStatus::kDone ||
      SSL_get_current_cipher(client.get()) != SSL_get_cipher_by_value(expected.id)) {
    return fail("a trial did not end on {}", expected.name);
  }
  return {};
}

}  // namespace

Result<> prove_steering(ContextFactory make_context) {
  const PemPair pem = make_self_signed();
  auto store = Credential::from_pem(pem.cert + pem.key).map([](const CredentialPtr& credential) {
    return std::make_shared<CertificateStore>(std::vector{credential});
  });
  if (!store) return tl::unexpected(store.error());

  for (const Suite& suite : all_suites()) {
    if (suite.version() != Version::kTls13) continue;
    ServerOptions options;
    options.certificates = *store;
    options.policy.ciphers_tls13.groups = {{&suite}};
    const auto context = make_context(std::move(options));
    if (!context) return tl::unexpected(context.error());
    if (Result<> trial = shake_hands(**context, suite); !trial) return trial;
  }
  return {};
}

}  // namespace twostep::tls
