#pragma once

#include <algorithm>
#include <list>

#include "client.h"
#include "quic/http3/stream.h"
#include "tls/server/context.h"

namespace twostep::quic::rig {

inline Endpoint endpoint(uint8_t host, uint16_t port = 443) {
  return {IpAddress::from_v4(std::array<uint8_t, 4>{192, 0, 2, host}), port};
}

/// One request as its handler saw it.
struct Call final : Http3Stream::Handler {
  Call(Http3Session& session, int64_t id, http::Parsed<http::Request>&& head, std::string& first_fault)
      : stream(session, *this, id), request(std::move(head)), fault(first_fault) {}

  void on_body(Bytes data) override {
    note(!ended);
    received += data.size();
    stream.release_window();
  }
  void on_end(http::Headers&) override {
    note(!std::exchange(ended, true) && (!request || received == request->content_length.value_or(received)));
  }
  void on_refusal(const http::Refusal&) override { note(!std::exchange(ended, true)); }
  void on_upload_cut() override { note(!std::exchange(ended, true)); }
  void on_cancelled() override { note(true); }
  void on_sent() override { note(true); }
  void on_closed() override {
    note(true);
    closed = true;
  }

  void note(bool is_in_order) {
    if (closed || !is_in_order) fault = "a stream's handler was called out of turn";
  }

  Http3Stream stream;
  http::Parsed<http::Request> request;
  std::string& fault;
  size_t received = 0;
  bool ended = false;
  bool closed = false;
};

/// A client and the server's side of one connection, with neither sockets nor a clock. It watches for what a
/// server must never do, whatever it is sent.
class Link final : Connection::Host, Http3Session::Host {
 public:
  /// The client can send from this host, but receives nothing there.
  static constexpr uint8_t kForgedHost = 3;

  explicit Link(const tls::ServerContext& context, std::string parameters = Client::roomy())
      : client(std::move(parameters)), context_(context) {}

  /// Takes a datagram from `sender` to the connection or the gate.
  void deliver(const std::string& datagram) {
    const Path path{endpoint(100), sender};
    allowance_[sender] += 3 * static_cast<int64_t>(datagram.size());
    const auto header = PacketHeader::parse(as_bytes(datagram));
    if (!header) return;
    if (header->kind == PacketHeader::Kind::kOtherVersion ||
        std::ranges::count(ids_, ConnectionId(header->destination)) == 0) {
      if (!meet_stranger(*header, path)) return;
    }
    connection->receive(path, as_bytes(datagram), now);
    if (connection->has_unread_hello()) connection->advance_handshake();
  }

  void send_frames(const std::string& frames) { deliver(client.seal(Client::kApplication, frames)); }

  /// The client sends what is due from it.
  void answer() {
    for (const Client::Level level : {Client::kInitial, Client::kHandshake, Client::kApplication}) {
      if (const std::string frames = client.take_due(level); !frames.empty())
        deliver(client.seal(level, frames));
    }
  }

  /// The server does the same.
  void serve() {
    if (session) session->send(now);
    if (connection && (!session || connection->ending())) connection->send(now);
  }

  void round_trip() {
    answer();
    serve();
    now += std::chrono::milliseconds(30);
  }

  Client client;
  Instant now{std::chrono::hours(1)};
  Endpoint sender = endpoint(1);
  Gate::Welcome welcome = Gate::Welcome::kAnyone;
  bool has_room = true;                // In the server's socket.
  size_t largest_datagram = SIZE_MAX;  // That gets through to the client.
  bool is_frugal = false;
  bool shares_keys = true;  // Not so if the client's hello has been changed on its way.
  std::optional<Endpoint> validated;
  std::string fault;

 private:
  /// Returns whether a connection has begun.
  bool meet_stranger(const PacketHeader& header, const Path& path) {
    Gate::Verdict verdict = gate_.judge(header, sender, welcome, context_.options().records, now);
    if (const auto* reply = std::get_if<Reply>(&verdict)) {
      if (reply->datagram.size() >= header.datagram_size) fault = "a reply is as large as its cause";
      if (reply->kind == ReplyKind::kRetry && !connection && is_ours(header) && arrives(path))
        std::ignore = client.receive(reply->datagram, true);
    }
    const auto* admission = std::get_if<Admission>(&verdict);
    if (admission == nullptr || connection) return false;
    is_the_clients_ = is_ours(header);
    connection.emplace(static_cast<Connection::Host&>(*this),
                       Connection::Surroundings{issuer_, batch_, context_, tls_metrics_, metrics_},
                       *admission, path, Connection::Limits{4, std::chrono::seconds(60)}, now, [] {});
    return true;
  }

  bool is_ours(const PacketHeader& header) const {
    return as_text(header.destination) == client.server_id() && as_text(header.source) == Client::kOwnId;
  }

  static bool arrives(const Path& path) { return path.remote.ip != endpoint(kForgedHost).ip; }

  void transmit(const Path& path, Bytes datagrams, size_t segment_size) override {
    allowance_[path.remote] -= static_cast<int64_t>(datagrams.size());
    if (!arrives(path) && allowance_[path.remote] < 0)
      fault = "a forged address got over three times its bytes";
    // What begins at a forged address, its forger cannot read.
    if (!is_the_clients_ || (!arrives(path) && !session)) return;
    for (size_t start = 0; start < datagrams.size(); start += segment_size) {
      const Bytes datagram = datagrams.subspan(start, std::min(segment_size, datagrams.size() - start));
      const bool fits = datagram.size() <= largest_datagram;
      if (!client.receive(datagram, fits && arrives(path)) && shares_keys)
        fault = "a packet is unsealed, repeated or wrong";
    }
  }

  bool can_transmit() override { return has_room; }
  void add_id(const ConnectionId& id) override { ids_.push_back(id); }
  void remove_id(const ConnectionId& id) override { std::erase(ids_, id); }

  bool on_validated(const Path& path) override {
    if (!arrives(path)) fault = "a forged address was validated";
    validated = path.remote;
    return true;
  }

  Application& on_established(tls::Session&&) override {
    return session.emplace(static_cast<Http3Session::Host&>(*this), *connection, 4);
  }

  void on_request(int64_t id, http::Parsed<http::Request>&& request) override {
    if (!validated) fault = "a request came before any address was validated";
    calls.emplace_back(*session, id, std::move(request), fault);
  }

  void schedule_send() override {}
  void on_flood(std::string_view) override {}
  http::Limits limits() const override { return {.header_bytes = 2048, .header_count = 32}; }
  bool short_of_memory() const override { return is_frugal; }

  const tls::ServerContext& context_;
  metrics::Registry registry_;
  tls::ListenerMetrics tls_metrics_{registry_, "test"};
  Metrics metrics_{registry_, "test"};
  Issuer issuer_{1};
  Gate gate_{issuer_};
  PacketBatch batch_;
  std::vector<ConnectionId> ids_;
  std::map<Endpoint, int64_t> allowance_;
  bool is_the_clients_ = false;  // The connection; any other Initial can begin one too.

 public:
  // Last, so that they are destroyed first.
  std::optional<Connection> connection;
  std::optional<Http3Session> session;
  std::list<Call> calls;
};

}  // namespace twostep::quic::rig
