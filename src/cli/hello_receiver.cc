#include "cli/hello_receiver.h"

#include <sys/socket.h>

#include <cerrno>
#include <csignal>
#include <deque>
#include <list>
#include <utility>

#include "base/features.h"
#include "net/datagram_port.h"
#include "net/datagram_socket.h"
#include "net/listener.h"
#include "quic/explanation.h"
#include "quic/packet_header.h"

namespace twostep::cli {
namespace {

/// One client, for as long as its handshake lasts.
class Visitor {
 public:
  Visitor(net::Loop& loop, const config::Listener& listener, const tls::ServerContext& context,
          Descriptor socket, const std::optional<Endpoint>& peer, const HelloHandler& handler)
      : socket_(std::move(socket)),
        name_(peer ? peer->to_string() : "unix"),
        handler_(handler),
        examination_(context, peer ? std::optional(peer->ip) : std::nullopt, WallClock::now()),
        deadline_(loop, [this] { close(); }) {
    readable_.assign<&Visitor::on_readable>(loop, socket_.get(), EV_READ, this);
    readable_.enable();
    deadline_.start(listener.timeouts.handshake);
  }

  bool closed() const { return !socket_; }

 private:
  void on_readable() {
    const MutableBytes room = in_.reserve(tls::kMaxHelloBytes);
    const ssize_t count = ::recv(socket_.get(), room.data(), room.size(), 0);
    if (count < 0 && errno == EAGAIN) return;
    if (count <= 0) return close();
    in_.commit(count);

    const bool was_explained = examination_.verdict().has_value();
    Buffer out;
    const tls::HandshakeStatus status = examination_.advance(in_, out, WallClock::now());
    if (!was_explained && examination_.verdict()) handler_(name_, *examination_.verdict());
    // A flight fits a new socket's buffer, and the client is explained even if it does not.
    const bool sent =
        std::cmp_equal(::send(socket_.get(), out.bytes().data(), out.size(), MSG_NOSIGNAL), out.size());
    if (!sent || status != tls::HandshakeStatus::kNeedInput) close();
  }

  void close() {
    readable_.enable(false);
    socket_.close();
  }

  Descriptor socket_;
  std::string name_;
  const HelloHandler& handler_;
  tls::Examination examination_;
  Buffer in_;
  net::Watcher readable_;
  net::Timer deadline_;
};

/// Gathers each QUIC client's first datagrams until they hold a hello.
class QuicVisitors {
 public:
  QuicVisitors(net::Loop& loop, net::DatagramPort::Shared port, const tls::ServerContext& context,
               const HelloHandler& handler)
      : port_(std::move(port)), context_(context), handler_(handler) {
    readable_.assign<&QuicVisitors::on_readable>(loop, socket(), EV_READ, this);
    readable_.enable();
  }

 private:
  static constexpr size_t kMostVisits = 256;

  struct Visit {
    quic::ConnectionId id;
    std::string datagrams;
    bool explained = false;
  };

  int socket() const { return port_->sockets().front().get(); }

  void on_readable() {
    if constexpr (kHasHttp3)
      reader_.read(socket(), port_->address(), std::bind_front(&QuicVisitors::receive, this));
  }

  void receive(const Path& path, Bytes datagram) {
    const auto header = quic::PacketHeader::parse(datagram);
    if (!header || header->kind != quic::PacketHeader::Kind::kInitial) return;
    Visit& visit = visit_for(quic::ConnectionId(header->destination));
    if (visit.explained || visit.datagrams.size() > 2 * tls::kMaxHelloBytes) return;
    visit.datagrams += as_text(datagram);
    const auto explanation = quic::explain_initials(context_, as_bytes(visit.datagrams), path.remote.ip);
    visit.explained = explanation.has_value();
    if (explanation) handler_(path.remote.to_string(), explanation);
  }

  Visit& visit_for(const quic::ConnectionId& id) {
    if (const auto known = std::ranges::find(visits_, id, &Visit::id); known != visits_.end()) return *known;
    if (visits_.size() == kMostVisits) visits_.pop_front();
    return visits_.emplace_back(Visit{id});
  }

  net::DatagramPort::Shared port_;
  const tls::ServerContext& context_;
  const HelloHandler& handler_;
  std::deque<Visit> visits_;
  net::DatagramReader reader_;
  net::Watcher readable_;
};

}  // namespace

Result<> receive_hellos(const config::Listener& listener, const tls::ServerContext& context,
                        const config::ListenAddress& address, const HelloHandler& handler) {
  const auto socket = net::ListeningSocket::open(address.address, address.both_families);
  if (!socket) return tl::unexpected(socket.error());

  net::Loop loop;
  std::list<Visitor> visitors;
  const auto welcome = [&](Descriptor client, std::optional<Endpoint> peer) {
    visitors.remove_if([](const Visitor& visitor) { return visitor.closed(); });
    visitors.emplace_back(loop, listener, context, std::move(client), peer, handler);
  };
  const net::Acceptor acceptor(loop, *socket, 1, {.on_connection = welcome, .on_pause = [](int) {}});

  std::optional<QuicVisitors> quic_visitors;
  if (kHasHttp3 && listener.http3 && std::holds_alternative<Endpoint>(address.address)) {
    const auto port = net::DatagramPort::open(**socket);
    if (!port) return tl::unexpected(port.error());
    quic_visitors.emplace(loop, *port, context, handler);
  }

  net::Watcher interrupt;
  net::Watcher terminate;
  interrupt.assign<&net::Loop::stop>(loop, SIGINT, EV_SIGNAL, &loop);
  terminate.assign<&net::Loop::stop>(loop, SIGTERM, EV_SIGNAL, &loop);
  interrupt.enable();
  terminate.enable();
  fmt::print(stderr, "Waiting for clients on {}. Ctrl-C stops.\n", (*socket)->to_string());
  loop.run();
  return {};
}

}  // namespace twostep::cli
