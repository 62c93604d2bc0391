#include "tls/client/context.h"

#include <atomic>
#include <iterator>
#include <utility>

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/address.h"
#include "base/host_map.h"
#include "tls/cert/ca_bundle.h"
#include "tls/cert/credential.h"
#include "tls/cert/renewal.h"
#include "tls/policy/key_exchange.h"
#include "tls/policy/signatures.h"
#include "tls/record/takeover.h"

namespace twostep::tls {
namespace {

constexpr size_t kMaxSessions = 16;

/// BoringSSL's default list, less static RSA, 3DES and PSK. TLS 1.3 suites are not affected.
constexpr char kTls12Ciphers[] = "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:!PSK";

constexpr std::string_view kCipherAdvice =
    "if the server has only older suites, name one in the upstream's tls.ciphers, such as AES128-GCM-SHA256";

/// Where a connection's tickets go. The `SSL` owns it, because in TLS 1.3 they come after the handshake.
struct TicketSink {
  std::shared_ptr<SessionCache> cache;
  std::string scope;
};

uint64_t next_identity_id() {
  static std::atomic<uint64_t> next = 0;
  return next++;
}

int sink_index() {
  static const int kIndex = SSL_get_ex_new_index(
      0, nullptr, nullptr, nullptr,
      [](void*, void* sink, CRYPTO_EX_DATA*, int, long, void*) { delete static_cast<TicketSink*>(sink); });
  return kIndex;
}

int on_new_session(SSL* ssl, SSL_SESSION* session) {
  if (auto* sink = static_cast<TicketSink*>(SSL_get_ex_data(ssl, sink_index()))) {
    sink->cache->add(sink->scope, bssl::UpRef(session));
  }
  return 0;  // BoringSSL keeps its own reference.
}

int verify_backend(X509_STORE_CTX* check, void* /*unused*/) {
  const auto* ssl =
      static_cast<SSL*>(X509_STORE_CTX_get_ex_data(check, SSL_get_ex_data_X509_STORE_CTX_idx()));
  const auto* ca = static_cast<const CaBundle*>(SSL_get_app_data(ssl));
  return ca != nullptr && ca->verify(check, WallClock::now());
}

bool offer_protocol(SSL_CTX* context, const std::string& protocol) {
  const std::string list = static_cast<char>(protocol.size()) + protocol;
  return SSL_CTX_set_alpn_protos(context, as_bytes(list).data(), static_cast<unsigned>(list.size())) == 0;
}

/// Takes the reason out of BoringSSL's error queue.
std::string take_error() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "unknown error";
}

}  // namespace

CipherMatch match_client_ciphers(const std::string& ciphers) {
  const bssl::UniquePtr<SSL_CTX> context(SSL_CTX_new(TLS_method()));
  if (context && SSL_CTX_set_strict_cipher_list(context.get(), ciphers.c_str())) return CipherMatch::kAll;
  const bool usable = context && SSL_CTX_set_cipher_list(context.get(), ciphers.c_str());
  ERR_clear_error();
  return usable ? CipherMatch::kSome : CipherMatch::kNone;
}

SessionCache::SessionCache() = default;
SessionCache::~SessionCache() = default;

void SessionCache::add(const std::string& scope, bssl::UniquePtr<SSL_SESSION> session) {
  const std::lock_guard lock(mutex_);
  if (scope != scope_) sessions_.clear();
  if (sessions_.size() == kMaxSessions) sessions_.erase(sessions_.begin());
  scope_ = scope;
  sessions_.push_back(std::move(session));
}

bssl::UniquePtr<SSL_SESSION> SessionCache::take(const std::string& scope) {
  const std::lock_guard lock(mutex_);
  if (scope != scope_ || sessions_.empty()) return nullptr;
  bssl::UniquePtr<SSL_SESSION> session = bssl::UpRef(sessions_.back());
  // RFC 8446 §C.4: a TLS 1.3 ticket is used once.
  if (SSL_SESSION_should_be_single_use(session.get())) sessions_.pop_back();
  return session;
}

void SessionCache::clear() {
  const std::lock_guard lock(mutex_);
  sessions_.clear();
}

class ClientContext::ClientHandshake final : public Handshake {
 public:
  ClientHandshake(const ClientContext& context, std::string name, std::shared_ptr<SessionCache> sessions)
      : context_(context), name_(std::move(name)), sessions_(std::move(sessions)) {}

  ~ClientHandshake() override {
    // Unfinished, perhaps because of the session. Its siblings would fare no better.
    if (ssl_ && offered_session_) sessions_->clear();
  }

  HandshakeStatus advance(Buffer& in, Buffer& out, WallTime now) override {
    if (!ssl_ && !start(now)) return give_up("cannot start TLS: " + take_error());
    heard_ |= !in.empty();
    use_buffers(ssl_.get(), in, out);
    const int result = SSL_do_handshake(ssl_.get());
    if (result > 0) return finish(out);
    if (SSL_get_error(ssl_.get(), result) == SSL_ERROR_WANT_READ) return HandshakeStatus::kNeedInput;
    return give_up(explain_error());
  }

  std::unique_ptr<Channel> take_channel() override { return std::move(channel_); }
  std::string failure() const override { return failure_; }

  // Some servers hang up on a hello that they cannot serve, with no alert.
  std::string_view advice_if_closed() const override { return heard_ ? "" : kCipherAdvice; }

 private:
  bool start(WallTime now) {
    ssl_.reset(SSL_new(context_.context_.get()));
    if (!ssl_) return false;
    SSL_set_connect_state(ssl_.get());
    SSL_set_shed_handshake_config(ssl_.get(), 1);
    X509_VERIFY_PARAM_set_time(SSL_get0_param(ssl_.get()), WallClock::to_time_t(now));
    const auto [credential, ca, id] = context_.identity();
    return name_server() && trust(ca) && use_sessions(id) &&
           (!credential || credential->install(ssl_.get(), now));
  }

  bool trust(const std::shared_ptr<const CaBundle>& ca) {
    if (!context_.options_.verify) return true;
    ca_ = ca;
    return SSL_set1_verify_cert_store(ssl_.get(), ca_->store()) &&
           SSL_set_app_data(ssl_.get(), const_cast<CaBundle*>(ca_.get()));
  }

  bool name_server() {
    if (name_.empty()) return !context_.options_.verify;  // An empty name would match any certificate.
    X509_VERIFY_PARAM* verify = SSL_get0_param(ssl_.get());
    // RFC 6066 §3: an address is verified but not sent.
    if (IpAddress::parse(name_)) return X509_VERIFY_PARAM_set1_ip_asc(verify, name_.c_str());
    return X509_VERIFY_PARAM_set1_host(verify, name_.data(), name_.size()) &&
           SSL_set_tlsext_host_name(ssl_.get(), name_.c_str());
  }

  bool use_sessions(uint64_t identity_id) {
    if (!sessions_) return true;
    auto sink = std::make_unique<TicketSink>(TicketSink{sessions_, fmt::format("{} {}", identity_id, name_)});
    if (!SSL_set_ex_data(ssl_.get(), sink_index(), sink.get())) return false;
    const bssl::UniquePtr<SSL_SESSION> session = sessions_->take(sink.release()->scope);
    offered_session_ = session != nullptr;
    return SSL_set_session(ssl_.get(), session.get());
  }

  HandshakeStatus finish(Buffer& out) {
    const uint8_t* protocol = nullptr;
    unsigned protocol_size = 0;
    SSL_get0_alpn_selected(ssl_.get(), &protocol, &protocol_size);
    // RFC 9113 §3.2. BoringSSL has checked that a protocol, if one was chosen, is the one we offered.
    if (context_.options_.alpn == "h2" && protocol_size == 0) {
      return give_up("the server does not offer HTTP/2; enable it there, or use protocol: http1");
    }
    SSL_set_app_data(ssl_.get(), nullptr);
    channel_ = take_over(std::move(ssl_), context_.records_, nullptr, Family::kNone, out);
    return channel_ ? HandshakeStatus::kDone : give_up("cannot finish the TLS handshake");
  }

  std::string explain_error() const {
    const std::string reason = take_error();
    if (reason == "WRONG_VERSION_NUMBER") return "the server does not speak TLS on this port";
    const bool refused =
        reason.ends_with("_ALERT_HANDSHAKE_FAILURE") || reason.ends_with("_ALERT_INSUFFICIENT_SECURITY");
    if (refused && !offered_session_) {  // A session shows that there is a suite in common.
      return fmt::format("TLS handshake failed: {}; {}", reason, kCipherAdvice);
    }
    if (reason != "CERTIFICATE_VERIFY_FAILED") return "TLS handshake failed: " + reason;
    const long result = SSL_get_verify_result(ssl_.get());
    if (result == X509_V_ERR_HOSTNAME_MISMATCH || result == X509_V_ERR_IP_ADDRESS_MISMATCH) {
      return fmt::format("the server's certificate is not for {}; set the upstream's tls.server_name", name_);
    }
    const bool dated = result == X509_V_ERR_CERT_HAS_EXPIRED || result == X509_V_ERR_CERT_NOT_YET_VALID;
    return fmt::format("cannot verify the server's certificate: {}{}", X509_verify_cert_error_string(result),
                       dated ? "" : "; check the upstream's tls.ca");
  }

  HandshakeStatus give_up(std::string why) {
    failure_ = std::move(why);
    return HandshakeStatus::kFailed;
  }

  const ClientContext& context_;
  std::string name_;
  std::shared_ptr<SessionCache> sessions_;
  std::shared_ptr<const CaBundle> ca_;  // For `verify_backend`.
  bool offered_session_ = false;
  bool heard_ = false;
  bssl::UniquePtr<SSL> ssl_;
  std::unique_ptr<Channel> channel_;
  std::string failure_;
};

Result<std::shared_ptr<const ClientContext>> ClientContext::create(ClientOptions options) {
  if (options.verify && !options.ca) {
    auto roots = CaBundle::load_system();
    if (!roots) return tl::unexpected(roots.error());
    options.ca = *std::move(roots);
  }
  // With P-521, because in TLS 1.2 this list also limits the certificate's curve (RFC 8422 §5.1).
  const std::string curves = join_names(available_key_exchanges(), ":");
  bssl::UniquePtr<SSL_CTX> context(SSL_CTX_new(TLS_method()));
  if (!context || !SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) ||
      !SSL_CTX_set_cipher_list(context.get(),
                               options.ciphers.empty() ? kTls12Ciphers : options.ciphers.c_str()) ||
      !SSL_CTX_set1_curves_list(context.get(), curves.c_str()) ||
      !SSL_CTX_set_verify_algorithm_prefs(context.get(), kPeerSignatures, std::size(kPeerSignatures)) ||
      (!options.alpn.empty() && !offer_protocol(context.get(), options.alpn))) {
    return fail("cannot set up TLS to the upstream: {}", take_error());
  }
  SSL_CTX_set_verify(context.get(), options.verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
  if (options.verify) SSL_CTX_set_cert_verify_callback(context.get(), verify_backend, nullptr);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_CLIENT);
  SSL_CTX_sess_set_new_cb(context.get(), on_new_session);
  return std::shared_ptr<const ClientContext>(new ClientContext(std::move(options), std::move(context)));
}

ClientContext::ClientContext(ClientOptions options, bssl::UniquePtr<SSL_CTX> context)
    : options_(std::move(options)),
      context_(std::move(context)),
      identity_{options_.credential, options_.ca, next_identity_id()},
      ca_file_(options_.ca != nullptr ? options_.ca->file() : FileWatch()) {}

ClientContext::~ClientContext() = default;

ClientContext::Identity ClientContext::identity() const {
  const std::scoped_lock lock(mutex_);
  return identity_;
}

void ClientContext::refresh(WallTime now) const {
  const Identity old = identity();
  const CredentialPtr credential = old.credential ? renew_and_log(*old.credential, now, complaint_) : nullptr;
  const std::shared_ptr<const CaBundle> ca = old.ca ? old.ca->renewed(ca_file_) : nullptr;
  if (!credential && !ca) return;
  {
    // With a new id, because a resumed session would still rest on the old certificate and authorities.
    const std::scoped_lock lock(mutex_);
    identity_ = {credential ? credential : old.credential, ca ? ca : old.ca, next_identity_id()};
  }
  if (credential) log_renewal(*credential);
  if (ca) log_renewal(*ca);
}

std::unique_ptr<Handshake> ClientContext::connect(std::string_view host,
                                                  std::shared_ptr<SessionCache> sessions) const {
  const std::string_view name = options_.server_name.empty() ? host : options_.server_name;
  return std::make_unique<ClientHandshake>(*this, canonical_host(name), std::move(sessions));
}

}  // namespace twostep::tls
