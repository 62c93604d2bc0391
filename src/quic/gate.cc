#include "quic/gate.h"

#include <openssl/rand.h>

#include "quic/native.h"
#include "quic/protection.h"

namespace twostep::quic {
namespace {

// RFC 9000 §10.3: a reset is shorter than its cause, so that two servers cannot trade them for ever.
constexpr size_t kSmallestReset = 21;
constexpr size_t kLargestReset = 43;

/// `write` is one of ngtcp2's, and returns a size. Each has room enough in the smallest Initial's.
template <typename Write>
Reply make_reply(ReplyKind kind, Write write) {
  Reply reply{kind, std::vector<uint8_t>(kSmallestInitial)};
  reply.datagram.resize(std::max<ngtcp2_ssize>(write(reply.datagram.data(), reply.datagram.size()), 0));
  return reply;
}

Reply negotiate_version(const PacketHeader& header) {
  return make_reply(ReplyKind::kVersionNegotiation, [&](uint8_t* out, size_t room) {
    return ngtcp2_pkt_write_version_negotiation(out, room, 0, header.source.data(), header.source.size(),
                                                header.destination.data(), header.destination.size(),
                                                &tls::kQuicVersion, 1);
  });
}

Reply refuse(const PacketHeader& initial, uint64_t error, const tls::RecordOptions& options) {
  const PacketKeys keys(tls::PacketCipher::initial(options), tls::InitialSecrets(initial.destination).server);
  const ngtcp2_cid client = to_native(ConnectionId(initial.source));
  const ngtcp2_cid server = to_native(ConnectionId(initial.destination));
  return make_reply(ReplyKind::kRefusal, [&](uint8_t* out, size_t room) {
    return ngtcp2_pkt_write_connection_close(out, room, tls::kQuicVersion, &client, &server, error, nullptr,
                                             0, Protection::encrypt, &Protection::kPlain.aead, &keys.packet,
                                             keys.iv.data(), Protection::mask, &Protection::kPlain.hp,
                                             &keys.header);
  });
}

}  // namespace

Gate::Verdict Gate::judge(const PacketHeader& header, const Endpoint& sender, Welcome welcome,
                          const tls::RecordOptions& options, Instant now) {
  using Kind = PacketHeader::Kind;
  if (header.kind == Kind::kInitial) return judge_initial(header, sender, welcome, options, now);
  if (header.kind == Kind::kOtherLong || header.datagram_size <= kSmallestReset || !courtesies_.take(now))
    return Ignore();
  return header.kind == Kind::kShort ? reset(header) : negotiate_version(header);
}

Gate::Verdict Gate::judge_initial(const PacketHeader& initial, const Endpoint& sender, Welcome welcome,
                                  const tls::RecordOptions& options, Instant now) {
  if (welcome == Welcome::kNobody) return refuse(initial, NGTCP2_CONNECTION_REFUSED, options);
  const ConnectionId client(initial.source);
  const ConnectionId server(initial.destination);
  if (Issuer::is_retry_token(initial.token)) {
    const auto original = issuer_.redeem(initial.token, {sender, server}, now);
    // §8.1.2: the client would not follow a second Retry.
    if (!original) return refuse(initial, NGTCP2_INVALID_TOKEN, options);
    return Admission{client, *original, server, initial.token};
  }
  if (initial.destination.size() < NGTCP2_MIN_INITIAL_DCIDLEN) return Ignore();
  if (welcome == Welcome::kAnyone && unvalidated_.get() < kMostUnvalidated && unvalidated_rate_.take(now))
    return Admission{.client_id = client, .original_id = server, .unvalidated = unvalidated_.take()};
  return retry(initial, sender, options, now);
}

Reply Gate::retry(const PacketHeader& initial, const Endpoint& sender, const tls::RecordOptions& options,
                  Instant now) const {
  const ConnectionId next = issuer_.new_id();
  const ConnectionId original(initial.destination);
  const std::vector<uint8_t> token = issuer_.retry_token({sender, next}, original, now);
  const ngtcp2_cid ids[] = {to_native(ConnectionId(initial.source)), to_native(next), to_native(original)};
  // RFC 9001 §5.8
  crypto::AeadKey key(tls::PacketCipher::initial(options).kernel(), as_bytes(NGTCP2_RETRY_KEY_V1));
  const ngtcp2_crypto_aead_ctx context{&key};
  return make_reply(ReplyKind::kRetry, [&](uint8_t* out, size_t room) {
    return ngtcp2_pkt_write_retry(out, room, tls::kQuicVersion, &ids[0], &ids[1], &ids[2], token.data(),
                                  token.size(), Protection::encrypt, &Protection::kPlain.aead, &context);
  });
}

Reply Gate::reset(const PacketHeader& header) const {
  const ResetToken token = issuer_.reset_token(ConnectionId(header.destination));
  std::array<uint8_t, kLargestReset> noise;
  const size_t noise_size = std::min(header.datagram_size - 1, kLargestReset) - token.size();
  RAND_bytes(noise.data(), noise_size);
  return make_reply(ReplyKind::kReset, [&](uint8_t* out, size_t room) {
    return ngtcp2_pkt_write_stateless_reset(out, room, token.data(), noise.data(), noise_size);
  });
}

}  // namespace twostep::quic
