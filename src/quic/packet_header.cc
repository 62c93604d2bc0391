#include "quic/packet_header.h"

#include <ngtcp2/ngtcp2.h>

#include "tls/quic/packet_keys.h"

namespace twostep::quic {

std::optional<PacketHeader> PacketHeader::parse(Bytes datagram) {
  if (datagram.empty()) return std::nullopt;
  ngtcp2_version_cid ids;
  const int error =
      ngtcp2_pkt_decode_version_cid(&ids, datagram.data(), datagram.size(), ConnectionId::kIssuedSize);
  if (error != 0 && error != NGTCP2_ERR_VERSION_NEGOTIATION) return std::nullopt;
  PacketHeader header{.destination = {ids.dcid, ids.dcidlen},
                      .source = {ids.scid, ids.scidlen},
                      .datagram_size = datagram.size()};
  if (ids.scid == nullptr) return header;

  if (ids.version != tls::kQuicVersion) {
    // RFC 9000 §6.1 and §5.2.2. Version zero is itself a negotiation.
    if (ids.version == 0 || datagram.size() < kSmallestInitial) return std::nullopt;
    header.kind = Kind::kOtherVersion;
  } else if (ngtcp2_pkt_hd initial; ngtcp2_accept(&initial, datagram.data(), datagram.size()) == 0) {
    header.kind = Kind::kInitial;
    header.token = {initial.token, initial.tokenlen};
  } else {
    header.kind = Kind::kOtherLong;
  }
  return header;
}

}  // namespace twostep::quic
