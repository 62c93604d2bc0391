#include "tls/server/steering_proof.h"

#include <utility>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "tls/cert/self_signed.h"
#include "tls/cert/store.h"
#include "tls/ech/keys.h"
#include "tls/record/takeover.h"
#include "tls/server/handshake.h"

namespace twostep::tls {
namespace {

/// The client encrypts its hello unless `ech_configs` is empty.
Result<> shake_hands(const ServerContext& context, const Suite& expected, Bytes ech_configs) {
  const bssl::UniquePtr<SSL_CTX> client_context(SSL_CTX_new(TLS_method()));
  const bssl::UniquePtr<SSL> client(SSL_new(client_context.get()));
  if (client == nullptr) return fail("out of memory");
  SSL_set_connect_state(client.get());
  if (!ech_configs.empty() && !SSL_set1_ech_config_list(client.get(), ech_configs.data(), ech_configs.size()))
    return fail("a trial's ECH key was refused");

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
  if (!ech_configs.empty() && server.session().ech != EchOutcome::kAccepted)
    return fail("a trial's hello was not decrypted");
  return {};
}

}  // namespace

Result<> prove_steering(ContextFactory make_context, TrialHello hello) {
  const PemPair pem = make_self_signed();
  auto store = Credential::from_pem(pem.cert + pem.key).map([](const CredentialPtr& credential) {
    return std::make_shared<CertificateStore>(std::vector{credential});
  });
  if (!store) return tl::unexpected(store.error());

  ServerOptions options{.certificates = *store};
  std::string ech_configs;
  if (hello == TrialHello::kEncrypted) {
    const Result<EchKeyFile> keys = EchKeyFile::generate("proof.invalid");
    if (!keys) return tl::unexpected(keys.error());
    options.ech_keys = std::make_shared<EchKeys>(*keys);
    ech_configs = keys->current().config_list();
  }

  for (const Suite& suite : all_suites()) {
    if (suite.version() != Version::kTls13) continue;
    options.policy.ciphers_tls13.groups = {{&suite}};
    const auto context = make_context(options);
    if (!context) return tl::unexpected(context.error());
    if (Result<> trial = shake_hands(**context, suite, as_bytes(ech_configs)); !trial) return trial;
  }
  return {};
}

}  // namespace twostep::tls
