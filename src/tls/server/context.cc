#include "tls/server/context.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "tls/cert/compression.h"
#include "tls/ech/keys.h"
#include "tls/handshake.h"
#include "tls/policy/signatures.h"
#include "tls/server/client_auth.h"
#include "tls/server/handshake.h"
#include "tls/server/negotiation.h"
#include "tls/server/steering_proof.h"
#include "tls/ticket/keys.h"

namespace twostep::tls {
namespace {

bool configure(SSL_CTX* context, const ServerOptions& options) {
  Negotiation::install_callbacks(context);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  if (options.ticket_keys != nullptr) {
    options.ticket_keys->install(context);
  } else {
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
  }
  if (options.ech_keys != nullptr && !options.ech_keys->install(context)) return false;
  return SSL_CTX_set_num_tickets(context, 1) &&  // Every resumption brings the next.
         SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) &&
         SSL_CTX_set1_curves_list(context, join_names(options.key_exchanges, ":").c_str()) &&
         SSL_CTX_set_verify_algorithm_prefs(context, kPeerSignatures, std::size(kPeerSignatures)) &&
         enable_certificate_compression(context);
}

size_t handshake_bytes_under(const ServerOptions& options) {
  // BoringSSL gathers a client's chain, of up to 100 KiB, before it looks at any of it.
  constexpr size_t kChainBytes = 100 << 10;
  const auto asks = [](const HostPolicy& host) { return host.policy.client_auth.has_value(); };
  const size_t inner_hello_bytes = options.ech_keys != nullptr ? kMaxHelloBytes : 0;
  return kHandshakeBytes + inner_hello_bytes +
         (options.policy.client_auth || std::ranges::any_of(options.hosts, asks) ? kChainBytes : 0);
}

}  // namespace

Result<std::shared_ptr<const ServerContext>> ServerContext::create(ServerOptions options) {
  // Whether steering works depends on the library alone, so one proof serves every policy.
  static const Result<> kProof = prove_steering(&ServerContext::build, TrialHello::kPlain);
  if (!kProof) {
    return fail("this BoringSSL cannot be held to ciphers_tls13: {}; build against another version",
                kProof.error());
  }
  if (options.ech_keys != nullptr) {
    static const Result<> kEchProof = prove_steering(&ServerContext::build, TrialHello::kEncrypted);
    if (!kEchProof) {
      return fail(
          "this BoringSSL cannot be held to ciphers_tls13 under ECH: {}; remove tls.ech, or build against "
          "another version",
          kEchProof.error());
    }
  }
  return build(std::move(options));
}

Result<std::shared_ptr<const ServerContext>> ServerContext::build(ServerOptions options) {
  std::shared_ptr<const ServerContext> context(new ServerContext(std::move(options)));
  if (context->ssl_context() == nullptr || !configure(context->ssl_context(), context->options())) {
    ERR_clear_error();
    return fail("BoringSSL refused the TLS settings; check that key_exchanges names each exchange once");
  }
  return context;
}

// The buffer-based method keeps certificates as bytes, so no handshake parses one unless a client sends it.
ServerContext::ServerContext(ServerOptions options)
    : options_(std::move(options)),
      host_entries_(options_.host_entries()),
      handshake_bytes_(handshake_bytes_under(options_)),
      ssl_context_(SSL_CTX_new(TLS_with_buffers_method()), SSL_CTX_free) {}

ServerContext::~ServerContext() = default;

Terms ServerContext::terms_for(std::string_view host) const {
  const size_t* entry = options_.hosts.empty() ? nullptr : host_entries_.find(host);
  return options_.terms_for(entry != nullptr ? std::optional(*entry) : std::nullopt);
}

bool ServerContext::policy_covers(const Session& session, std::string_view host) const {
  const Policy& policy = policy_for(host);
  if (session.choice.suite == nullptr || !policy.allows(*session.choice.suite)) return false;
  if (!policy.client_auth) return true;

  const bool asked_alike =
      session.client != nullptr && is_still_trusted(*session.client, *policy.client_auth->trust);
  if (!session.client_certificate().empty()) return asked_alike;
  // An anonymous client that came for another name should reconnect, so that it is asked. One that came
  // for this name, before a reload, is as welcome as a new one that declines.
  return !policy.client_auth->required && (asked_alike || &policy == &policy_for(session.server_name));
}

}  // namespace twostep::tls
