#include "tls/server/handshake_base.h"

#include <utility>

#include <openssl/err.h>

#include "tls/policy/wording.h"

namespace twostep::tls {
namespace {

Refusal refusal_from_library(int status, std::optional<uint8_t> plain_alert) {
  if (status == SSL_ERROR_ZERO_RETURN) return {Failure::kClientLeft};
  const uint32_t error = ERR_peek_error();
  const Failure failure = failure_from_library(error);
  if (failure == Failure::kProtocolError && plain_alert) return Refusal::from_alert(*plain_alert);
  const char* words = ERR_reason_error_string(error);
  return {failure, words != nullptr ? words : ""};
}

}  // namespace

ServerHandshakeBase::ServerHandshakeBase(const ServerContext& context, const Alpn& alpn,
                                         ListenerMetrics& metrics, WallTime now, std::function<void()> wake)
    : context_(context),
      metrics_(metrics),
      started_(now),
      negotiation_(context, alpn, metrics, std::move(wake)) {}

HandshakeStatus ServerHandshakeBase::begin() {
  ssl_.reset(SSL_new(context_.ssl_context()));
  if (ssl_ == nullptr || !negotiation_.attach(ssl())) return fail({Failure::kInternal, "out of memory"});
  memory_.set(context_.handshake_bytes());
  SSL_set_accept_state(ssl());
  return HandshakeStatus::kNeedInput;
}

HandshakeStatus ServerHandshakeBase::step(WallTime now, std::optional<uint8_t> plain_alert) {
  const bool was_heard = negotiation_.hearing() != nullptr;
  const HandshakeStatus status = interpret(negotiation_.step(ssl(), now), plain_alert);
  memory_.set(context_.handshake_bytes() + offer().size());
  if (Hearing* hearing = negotiation_.hearing(); hearing != nullptr && !was_heard) {
    // BoringSSL checks the version before it asks for the suite, and much else after.
    if (status == HandshakeStatus::kFailed) hearing->selection = hearing->selection.refused(refusal_.failure);
    if (observer_) observer_(*hearing);
  }
  return status;
}

HandshakeStatus ServerHandshakeBase::interpret(int status, std::optional<uint8_t> plain_alert) {
  switch (status) {
    case SSL_ERROR_NONE:
      return negotiation_.finish(ssl()) ? HandshakeStatus::kDone : fail(*negotiation_.refusal());
    case SSL_ERROR_WANT_READ: return HandshakeStatus::kNeedInput;
    case SSL_ERROR_PENDING_CERTIFICATE:
    case SSL_ERROR_WANT_PRIVATE_KEY_OPERATION: return HandshakeStatus::kWaiting;
    default: return fail(negotiation_.refusal().value_or(refusal_from_library(status, plain_alert)));
  }
}

HandshakeStatus ServerHandshakeBase::succeed(WallTime now) {
  metrics_.count_success(session(), now - started_);
  ssl_.reset();
  return outcome_.emplace(HandshakeStatus::kDone);
}

HandshakeStatus ServerHandshakeBase::fail(Refusal refusal) {
  if (outcome_) return *outcome_;
  ERR_clear_error();
  metrics_.count_failure(refusal.failure);
  refusal_ = std::move(refusal);
  ssl_.reset();
  return outcome_.emplace(HandshakeStatus::kFailed);
}

void ServerHandshakeBase::abandon(Abandoned why) {
  if (why == Abandoned::kPeerLeft) {
    fail({ssl_ == nullptr ? Failure::kNoHello : Failure::kClientLeft});
  } else {
    fail({why == Abandoned::kTimeout ? Failure::kTimeout : Failure::kOverload});
  }
}

std::string ServerHandshakeBase::describe_failure() const {
  const auto& [failure, detail] = refusal_;
  return detail.empty() ? std::string(describe(failure)) : fmt::format("{} ({})", describe(failure), detail);
}

std::string ServerHandshakeBase::remedy() const {
  const Hearing* hearing = negotiation_.hearing();
  return hearing != nullptr ? remedy_for(hearing->offer, hearing->terms, refusal_.failure)
                            : std::string(remedy_for(refusal_.failure));
}

}  // namespace twostep::tls
