#include "tls/server/handshake.h"

#include <algorithm>
#include <optional>

#include <openssl/ssl.h>

#include "tls/record/takeover.h"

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

}  // namespace

HandshakeStatus ServerHandshake::advance(Buffer& in, Buffer& out, WallTime now) {
  if (outcome()) return *outcome();
  if (ssl() == nullptr) {
    if (in.size() < kGreetingSize) return HandshakeStatus::kNeedInput;
    if (greet(in, out) == HandshakeStatus::kFailed) return HandshakeStatus::kFailed;
  }

  const std::optional<uint8_t> plain_alert = trailing_plain_alert(in.bytes());
  use_buffers(ssl(), in, out);
  const HandshakeStatus status = step(now, plain_alert);
  if (status != HandshakeStatus::kDone) return status;
  channel_ =
      take_over(take_ssl(), context().options().records, &metrics().traffic(), session().choice.leaning, out);
  if (channel_ == nullptr) return fail({Failure::kInternal, "the traffic keys could not be taken over"});
  return succeed(now);
}

HandshakeStatus ServerHandshake::greet(const Buffer& in, Buffer& out) {
  const std::optional<Failure> failure = failure_from_greeting(in.bytes());
  if (!failure) return begin();
  const bool serves_http = std::ranges::count(context().options().alpn.protocols, "http/1.1") > 0;
  if (failure == Failure::kPlainHttp && serves_http) out.append(kPlainHttpAnswer);
  return fail({*failure});
}

bool ServerHandshake::output_can_wait() const { return session().choice.suite->version() == Version::kTls13; }

}  // namespace twostep::tls
