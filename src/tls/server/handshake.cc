#include "tls/server/handshake.h"

#include <algorithm>
#include <optional>
#include <utility>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/memory_tally.h"
#include "tls/record/takeover.h"
#include "tls/server/negotiation.h"

namespace twostep::tls {
namespace {

constexpr std::string_view kPlainHttpAnswer =
    "HTTP/1.1 400 Bad Request\r\n"
    "Content-Type: text/plain\r\n"
    "Content-Length: 36\r\n"
    "Connection: close\r\n"
    "\r\n"
    "This port speaks TLS. Use https://.\n";

/// The alert with which `input` ends, if it is in the clear. That is how OpenSSL rejects a certificate in
/// TLS 1.3, where BoringSSL expects protection and would report only a bad record.
std::optional<uint8_t> trailing_plain_alert(Bytes input) {
  constexpr uint8_t kPrefix[] = {SSL3_RT_ALERT, 3, 3, 0, 2, SSL3_AL_FATAL};
  if (input.size() <= sizeof kPrefix) return std::nullopt;
  const Bytes record = input.last(sizeof kPrefix + 1);
  return std::ranges::equal(record.first(sizeof kPrefix), kPrefix) ? std::optional(record.back())
                                                                   : std::nullopt;
}

Refusal refusal_from_library(int status, std::optional<uint8_t> plain_alert) {
  if (status == SSL_ERROR_ZERO_RETURN) return {Failure::kClientLeft};
  const uint32_t error = ERR_peek_error();
  const Failure failure = failure_from_library(error);
  if (failure == Failure::kProtocolError && plain_alert) {
    return {failure_from_alert(*plain_alert), SSL_alert_desc_string_long(*plain_alert)};
  }
  const char* words = ERR_reason_error_string(error);
  return {failure, words != nullptr ? words : ""};
}

}  // namespace

struct ServerHandshake::State {
  const ServerContext& context;
  ListenerMetrics& metrics;
  WallTime started;
  Negotiation negotiation;
  bssl::UniquePtr<SSL> ssl = nullptr;  // Made when the first bytes look like TLS.
  std::unique_ptr<Channel> channel = nullptr;
  std::optional<HandshakeStatus> outcome = std::nullopt;
  Refusal refusal = {Failure::kInternal};
  MemoryEstimate memory{};
};

ServerHandshake::ServerHandshake(const ServerContext& context, ListenerMetrics& metrics, WallTime now,
                                 std::function<void()> wake)
    : state_(new State{context, metrics, now, Negotiation(context, metrics, std::move(wake))}) {}

ServerHandshake::~ServerHandshake() = default;

HandshakeStatus ServerHandshake::advance(Buffer& in, Buffer& out, WallTime now) {
  State& state = *state_;
  if (state.outcome) return *state.outcome;
  if (state.ssl == nullptr) {
    if (in.size() < kGreetingSize) return HandshakeStatus::kNeedInput;
    if (begin(in, out) == HandshakeStatus::kFailed) return HandshakeStatus::kFailed;
  }

  const std::optional<uint8_t> plain_alert = trailing_plain_alert(in.bytes());
  use_buffers(state.ssl.get(), in, out);
  switch (const int status = state.negotiation.step(state.ssl.get(), now)) {
    case SSL_ERROR_NONE: return finish(out, now);
    case SSL_ERROR_WANT_READ: return HandshakeStatus::kNeedInput;
    case SSL_ERROR_PENDING_CERTIFICATE: return HandshakeStatus::kWaiting;
    default: return fail(state.negotiation.refusal().value_or(refusal_from_library(status, plain_alert)));
  }
}

HandshakeStatus ServerHandshake::begin(const Buffer& in, Buffer& out) {
  State& state = *state_;
  if (const std::optional<Failure> failure = failure_from_greeting(in.bytes())) {
    const bool serves_http = std::ranges::count(state.context.options().alpn.protocols, "http/1.1") > 0;
    if (failure == Failure::kPlainHttp && serves_http) out.append(kPlainHttpAnswer);
    return fail({*failure});
  }
  state.ssl.reset(SSL_new(state.context.ssl_context()));
  if (state.ssl == nullptr || !state.negotiation.attach(state.ssl.get()))
    return fail({Failure::kInternal, "out of memory"});
  state.memory.set(state.context.handshake_bytes());
  SSL_set_accept_state(state.ssl.get());
  return HandshakeStatus::kNeedInput;
}

size_t ServerHandshake::held_bytes() const { return state_->memory.bytes(); }

HandshakeStatus ServerHandshake::finish(Buffer& out, WallTime now) {
  State& state = *state_;
  if (!state.negotiation.finish(state.ssl.get())) return fail(*state.negotiation.refusal());
  state.channel =
      take_over(std::move(state.ssl), state.context.options().records, &state.metrics.traffic(), out);
  if (state.channel == nullptr) return fail({Failure::kInternal, "the traffic keys could not be taken over"});
  state.metrics.count_success(session(), now - state.started);
  return state.outcome.emplace(HandshakeStatus::kDone);
}

HandshakeStatus ServerHandshake::fail(Refusal refusal) {
  ERR_clear_error();
  state_->metrics.count_failure(refusal.failure);
  state_->refusal = std::move(refusal);
  state_->ssl.reset();
  return state_->outcome.emplace(HandshakeStatus::kFailed);
}

void ServerHandshake::abandon(Abandoned why) {
  if (state_->outcome) return;
  if (why == Abandoned::kPeerLeft) {
    fail({state_->ssl == nullptr ? Failure::kNoHello : Failure::kClientLeft});
  } else {
    fail({why == Abandoned::kTimeout ? Failure::kTimeout : Failure::kOverload});
  }
}

std::unique_ptr<Channel> ServerHandshake::take_channel() { return std::move(state_->channel); }

bool ServerHandshake::output_can_wait() const {
  return state_->negotiation.session().choice.suite->version() == Version::kTls13;
}

std::string ServerHandshake::failure() const {
  const auto& [failure, detail] = state_->refusal;
  return detail.empty() ? std::string(describe(failure)) : fmt::format("{} ({})", describe(failure), detail);
}

std::string_view ServerHandshake::failure_reason() const { return name(state_->refusal.failure); }

Session& ServerHandshake::session() { return state_->negotiation.session(); }

void ServerHandshake::observe(HelloObserver observer) { state_->negotiation.observe(std::move(observer)); }

}  // namespace twostep::tls
