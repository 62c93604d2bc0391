// Joins `TicketKeys` to BoringSSL, whose callbacks carry no time and so read the clock as it does.

#include <algorithm>
#include <string_view>

#include <openssl/err.h>
#include <openssl/mem.h>
#include <openssl/ssl.h>

#include "tls/ticket/keys.h"

namespace twostep::tls {
namespace {

/// A session holds the client's whole chain, and must come back in a hello of 16 KiB at most.
constexpr size_t kMaxTicketSession = 12 << 10;

/// Stands in for a larger one: by now a ticket is promised, and Debian's BoringSSL allows no empty one.
constexpr std::string_view kVoidTicket = "too large";
static_assert(kVoidTicket.size() < TicketKeys::kOverhead, "it must never open");

int keys_slot() {
  static const int slot = SSL_CTX_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
  return slot;
}

TicketKeys& keys_of(const SSL* ssl) {
  return *static_cast<TicketKeys*>(SSL_CTX_get_ex_data(SSL_get_SSL_CTX(ssl), keys_slot()));
}

bool hand_over(Bytes bytes, uint8_t* out, size_t* out_size, size_t room) {
  if (bytes.size() > room) return false;
  std::ranges::copy(bytes, out);
  *out_size = bytes.size();
  return true;
}

/// BoringSSL refuses a session from even one second in the future, which is what a machine with a faster
/// clock issues. Such a session is dated back to `now`, if it is within the allowed skew.
bool hand_over_backdated(const SSL* ssl, Bytes encoded, WallTime now, uint8_t* out, size_t* out_size,
                         size_t room) {
  const bssl::UniquePtr<SSL_SESSION> session(
      SSL_SESSION_from_bytes(encoded.data(), encoded.size(), SSL_get_SSL_CTX(ssl)));
  if (session == nullptr) return false;
  const auto seconds = static_cast<uint64_t>(WallClock::to_time_t(now));
  const uint64_t issued = SSL_SESSION_get_time(session.get());
  if (issued <= seconds) return hand_over(encoded, out, out_size, room);
  if (issued - seconds > static_cast<uint64_t>(TicketKeys::kClockSkew.count())) return false;

  SSL_SESSION_set_time(session.get(), seconds);
  uint8_t* backdated = nullptr;
  size_t size = 0;
  if (!SSL_SESSION_to_bytes_for_ticket(session.get(), &backdated, &size)) return false;
  const bssl::UniquePtr<uint8_t> owner(backdated);
  return hand_over({backdated, size}, out, out_size, room);
}

size_t max_overhead(SSL* /*ssl*/) { return TicketKeys::kOverhead; }

int seal_ticket(SSL* ssl, uint8_t* out, size_t* out_size, size_t room, const uint8_t* in, size_t size) {
  if (size > kMaxTicketSession) return hand_over(as_bytes(kVoidTicket), out, out_size, room);
  const auto ticket = keys_of(ssl).seal({in, size}, WallClock::now());
  return ticket && hand_over(*ticket, out, out_size, room);
}

ssl_ticket_aead_result_t open_ticket(SSL* ssl, uint8_t* out, size_t* out_size, size_t room, const uint8_t* in,
                                     size_t size) {
  const WallTime now = WallClock::now();
  auto session = keys_of(ssl).open({in, size}, now);
  if (!session) return ssl_ticket_aead_ignore_ticket;
  const bool usable = hand_over_backdated(ssl, *session, now, out, out_size, room);
  OPENSSL_cleanse(session->data(), session->size());
  ERR_clear_error();
  return usable ? ssl_ticket_aead_success : ssl_ticket_aead_ignore_ticket;
}

constexpr SSL_TICKET_AEAD_METHOD kMethod = {max_overhead, seal_ticket, open_ticket};

}  // namespace

void TicketKeys::install(SSL_CTX* context) {
  SSL_CTX_set_ex_data(context, keys_slot(), this);
  SSL_CTX_set_ticket_aead_method(context, &kMethod);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  const auto seconds = static_cast<uint32_t>(lifetime().count());
  SSL_CTX_set_timeout(context, seconds);
  SSL_CTX_set_session_psk_dhe_timeout(context, seconds);
}

}  // namespace twostep::tls
