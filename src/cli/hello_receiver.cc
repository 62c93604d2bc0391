#include "cli/hello_receiver.h"

#include <sys/socket.h>

#include <cerrno>
#include <csignal>
#include <list>
#include <utility>

#include "net/listener.h"

namespace twostep::cli {
namespace {

/// One client, for as long as its handshake lasts.
class Visitor {
 public:
  Visitor(net::Loop& loop, const config::Listener& listener, const tls::ServerContext& context,
          Descriptor socket, std::string name, const HelloHandler& handler)
      : socket_(std::move(socket)),
        name_(std::move(name)),
        handler_(handler),
        examination_(context, WallClock::now()),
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

}  // namespace

Result<> receive_hellos(const config::Listener& listener, const tls::ServerContext& context,
                        const config::ListenAddress& address, const HelloHandler& handler) {
  const auto socket = net::ListeningSocket::open(address.address, address.both_families);
  if (!socket) return tl::unexpected(socket.error());

  net::Loop loop;
  std::list<Visitor> visitors;
  const auto welcome = [&](Descriptor client, std::optional<Endpoint> peer) {
    visitors.remove_if([](const Visitor& visitor) { return visitor.closed(); });
    visitors.emplace_back(loop, listener, context, std::move(client), peer ? peer->to_string() : "unix",
                          handler);
  };
  const net::Acceptor acceptor(loop, *socket, 1, {.on_connection = welcome, .on_pause = [](int) {}});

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
