#include "quic/explanation.h"

#include <cstdlib>

#include "quic/connection.h"

namespace twostep::quic {
namespace {

// The longest hello that a server takes, twice over.
constexpr size_t kMostInitials = 32;

using Datagram = std::vector<uint8_t>;

/// One datagram for each packet. A capture has lost their bounds, and padding may lie between packets, so the
/// next is found by the version and the ID that all share.
std::vector<Datagram> split_packets(Bytes capture) {
  std::vector<Datagram> datagrams;
  ngtcp2_pkt_hd header;
  while (datagrams.size() < kMostInitials) {
    const ngtcp2_ssize header_size = ngtcp2_pkt_decode_hd_long(&header, capture.data(), capture.size());
    if (header_size < 0 || header.len > capture.size() - header_size) break;
    const Bytes packet = capture.first(header_size + header.len);
    datagrams.emplace_back(packet.begin(), packet.end()).resize(std::max(packet.size(), kSmallestInitial));

    const Bytes shared = packet.subspan(1, sizeof header.version + 1 + header.dcid.datalen);
    const auto next = std::ranges::search(capture.subspan(packet.size()), shared);
    if (next.empty()) break;
    capture = {next.begin() - 1, capture.end()};
  }
  return datagrams;
}

/// A connection that is never asked to send, and so is never established.
class SilentServer final : Connection::Host {
 public:
  SilentServer(const tls::ServerContext& context, const PacketHeader& first,
               const std::optional<IpAddress>& address)
      : connection_(*this, {issuer_, batch_, context, witness_.metrics(), metrics_},
                    {ConnectionId(first.source), ConnectionId(first.destination)}, {}, {}, {},
                    witness_.waker()) {
    witness_.watch(*connection_.handshake(), address);
  }

  void receive(Bytes datagram) {
    connection_.receive({}, datagram, {});
    const bool has_failed = connection_.ending() == Connection::Ending::kHandshakeFailed;
    if (has_failed || connection_.has_unread_hello())
      witness_.advance([&] { return connection_.advance_handshake(); });
  }

  const std::optional<Result<tls::Explanation>>& verdict() const { return witness_.verdict(); }

 private:
  void transmit(const Path&, Bytes, size_t) override {}
  bool can_transmit() override { return false; }
  void add_id(const ConnectionId&) override {}
  void remove_id(const ConnectionId&) override {}
  bool on_validated(const Path&) override { return false; }
  Application& on_established(tls::Session&&) override { std::abort(); }

  tls::Witness witness_;
  Metrics metrics_{witness_.registry(), "explain"};
  Issuer issuer_{0};
  PacketBatch batch_;
  Connection connection_;
};

}  // namespace

Result<tls::Explanation> explain_initials(const tls::ServerContext& context, Bytes datagrams,
                                          const std::optional<IpAddress>& address) {
  const std::vector<Datagram> packets = split_packets(datagrams);
  // Only the packet with the start of the hello can begin a connection.
  for (const Datagram& first : packets) {
    const auto header = PacketHeader::parse(first);
    if (!header || header->kind != PacketHeader::Kind::kInitial) continue;
    SilentServer server(context, *header, address);
    server.receive(first);
    for (const Datagram& packet : packets) {
      if (!server.verdict()) server.receive(packet);
    }
    if (server.verdict()) return *server.verdict();
  }
  return fail(
      "its QUIC packets are cut short or damaged; give the UDP payloads of all the client's first datagrams");
}

}  // namespace twostep::quic
