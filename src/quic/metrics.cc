#include "quic/metrics.h"

namespace twostep::quic {
namespace {

constexpr metrics::Family kHandshakes{"twostep_quic_handshakes_total", "Completed handshakes over QUIC."};
constexpr metrics::Family kPackets{"twostep_quic_packets_total", "QUIC packets under application keys."};
constexpr metrics::Family kReplies{"twostep_quic_stateless_replies_total",
                                   "Answers to datagrams that belong to no QUIC connection."};
constexpr metrics::Family kKeyUpdates{"twostep_quic_key_updates_total", "QUIC key updates, by either side."};

constexpr std::array<std::string_view, 4> kReplyNames = {"retry", "version_negotiation", "reset", "refusal"};

}  // namespace

Metrics::OfCipher::OfCipher(metrics::Registry& registry, std::string_view listener, crypto::Cipher cipher)
    : handshakes(registry.value(kHandshakes, {{"listener", listener}, {"cipher", name(cipher)}})),
      packets_in(
          registry.value(kPackets, {{"listener", listener}, {"cipher", name(cipher)}, {"direction", "in"}})),
      packets_out(registry.value(kPackets,
                                 {{"listener", listener}, {"cipher", name(cipher)}, {"direction", "out"}})) {}

Metrics::Metrics(metrics::Registry& registry, std::string_view listener)
    : ciphers_{OfCipher(registry, listener, crypto::kCiphers[0]),
               OfCipher(registry, listener, crypto::kCiphers[1]),
               OfCipher(registry, listener, crypto::kCiphers[2])},
      key_updates_(registry.value(kKeyUpdates, {{"listener", listener}})) {
  for (size_t kind = 0; kind < replies_.size(); ++kind) {
    replies_[kind] = &registry.value(kReplies, {{"listener", listener}, {"kind", kReplyNames[kind]}});
  }
}

}  // namespace twostep::quic
