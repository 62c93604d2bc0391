#include "net/listener.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/text.h"
#include "net/socket.h"

namespace twostep::net {
namespace {

constexpr int kBacklog = 65535;  // The kernel lowers it to net.core.somaxconn.
constexpr auto kPause = std::chrono::milliseconds(50);

using SocketOrErrno = tl::expected<Descriptor, int>;

Descriptor new_socket(const NativeAddress& address) {
  return Descriptor(socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

SocketOrErrno bind_and_listen(const SocketAddress& address, bool both_families, bool share_port = false) {
  const NativeAddress native(address);
  Descriptor socket = new_socket(native);
  if (!socket) return tl::unexpected(errno);
  const int fd = socket.get();
  if (native.storage.ss_family == AF_INET6) set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, !both_families);
  if (native.storage.ss_family != AF_UNIX) {
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, true);
    set_option(fd, SOL_SOCKET, SO_REUSEPORT, share_port);
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
  }
  if (bind(fd, native.get(), native.size) != 0 || listen(fd, kBacklog) != 0) return tl::unexpected(errno);
  if (share_port) set_option(fd, SOL_SOCKET, SO_REUSEPORT, false);
  return socket;
}

// SO_REUSEPORT is on only for the instant of binding beside our own outgoing sockets. Left on, it would
// let a second copy of the server take half of the clients unnoticed.
SocketOrErrno listen_on(const Endpoint& endpoint, bool both_families,
                        std::span<const ListeningSocket::Shared> outgoing) {
  SocketOrErrno socket = bind_and_listen(endpoint, both_families);
  if (socket || socket.error() != EADDRINUSE || outgoing.empty()) return socket;
  for (const auto& old : outgoing) set_option(old->fd(), SOL_SOCKET, SO_REUSEPORT, true);
  socket = bind_and_listen(endpoint, both_families, /*share_port=*/true);
  for (const auto& old : outgoing) set_option(old->fd(), SOL_SOCKET, SO_REUSEPORT, false);
  return socket;
}

SocketOrErrno listen_on_both_families(uint16_t port, std::span<const ListeningSocket::Shared> outgoing) {
  SocketOrErrno socket = listen_on({*IpAddress::parse("::"), port}, true, outgoing);
  if (socket || socket.error() != EAFNOSUPPORT) return socket;
  return listen_on({*IpAddress::parse("0.0.0.0"), port}, false, outgoing);
}

/// Whether `path` is a socket that a dead process left behind.
bool is_stale(const UnixPath& path) {
  struct stat status = {};
  if (lstat(path.path.c_str(), &status) != 0 || !S_ISSOCK(status.st_mode)) return false;
  const NativeAddress native(path);
  const Descriptor probe = new_socket(native);
  return probe && connect(probe.get(), native.get(), native.size) != 0 && errno == ECONNREFUSED;
}

SocketOrErrno listen_on(const UnixPath& path) {
  if (is_stale(path)) unlink(path.path.c_str());
  return bind_and_listen(path, false);
}

std::string remedy(const UnixPath& /*path*/, int error) {
  switch (error) {
    case EADDRINUSE:
      return "the path is taken by a running program or by a file that is no socket; stop the program or "
             "choose another path";
    case ENOENT: return "its folder does not exist; create the folder";
    case EACCES: return "this user may not write to its folder; change the folder's owner or the path";
    default: return error_text(error);
  }
}

std::string remedy(const Endpoint& endpoint, int error) {
  switch (error) {
    case EADDRINUSE:
      return fmt::format(
          "the port is already in use; stop the program that has it (`ss -ltnp sport = :{}` names it) or "
          "choose another port",
          endpoint.port);
    case EACCES:
      return "permission denied, as ports below 1024 are privileged; start as root and set `user`, grant "
             "CAP_NET_BIND_SERVICE, or choose a port such as 8443";
    case EADDRNOTAVAIL:
      return fmt::format("this machine has no such address; write \":{}\" for all that it has",
                         endpoint.port);
    case EAFNOSUPPORT: return "this machine has no IPv6; write an IPv4 address";
    default: return error_text(error);
  }
}

std::string describe(const SocketAddress& address, bool both_families) {
  return both_families ? fmt::format(":{}", std::get<Endpoint>(address).port) : to_string(address);
}

SocketAddress local_address(int fd) {
  NativeAddress native;
  getsockname(fd, native.get(), &native.size);
  if (const auto endpoint = native.endpoint()) return *endpoint;
  const auto& path = reinterpret_cast<const sockaddr_un&>(native.storage).sun_path;
  return UnixPath{{path, strnlen(path, sizeof path)}};
}

}  // namespace

Result<ListeningSocket::Shared> ListeningSocket::open(const SocketAddress& address, bool both_families,
                                                      std::span<const Shared> outgoing) {
  const auto* endpoint = std::get_if<Endpoint>(&address);
  SocketOrErrno socket = endpoint == nullptr ? listen_on(std::get<UnixPath>(address))
                         : both_families     ? listen_on_both_families(endpoint->port, outgoing)
                                             : listen_on(*endpoint, false, outgoing);
  if (!socket) {
    return fail("cannot listen on {}: {}", describe(address, both_families),
                std::visit([&](const auto& each) { return remedy(each, socket.error()); }, address));
  }
  auto result = std::make_shared<ListeningSocket>(std::move(*socket));
  result->requested_ = address;
  result->both_families_ = both_families;
  result->owns_file_ = true;
  return result;
}

ListeningSocket::ListeningSocket(Descriptor socket)
    : socket_(std::move(socket)),
      bound_(local_address(fd())),
      requested_(bound_),
      both_families_(takes_both_families(fd())) {}

ListeningSocket::~ListeningSocket() {
  if (const auto* file = std::get_if<UnixPath>(&bound_); file != nullptr && owns_file_) {
    unlink(file->path.c_str());
  }
}

bool ListeningSocket::serves(const SocketAddress& address, bool both_families) const {
  const std::string wanted = describe(address, both_families);
  return wanted == to_string() || wanted == describe(requested_, both_families_);
}

std::string ListeningSocket::to_string() const { return describe(bound_, both_families_); }

Acceptor::Acceptor(Loop& loop, ListeningSocket::Shared socket, size_t per_turn, Callbacks callbacks)
    : loop_(loop),
      socket_(std::move(socket)),
      per_turn_(per_turn),
      callbacks_(std::move(callbacks)),
      pause_(loop, [this] { readable_.enable(); }) {
  readable_.assign<&Acceptor::on_readable>(loop, socket_->fd(), EV_READ, this);
  readable_.enable();
}

void Acceptor::empty_queue() { accept(kBacklog, nullptr); }

/// The socket stays readable, so watching it meanwhile would spin.
void Acceptor::pause(Duration length) {
  readable_.enable(false);
  pause_.start(length);
}

void Acceptor::accept(size_t limit, const std::function<bool()>& has_room) {
  for (size_t i = 0; i < limit; ++i) {
    if (has_room && !has_room()) return pause(std::chrono::milliseconds(1));
    NativeAddress peer;
    Descriptor client(accept4(socket_->fd(), peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    const int error = client ? 0 : errno;
    if (client) {
      callbacks_.on_connection(std::move(client), peer.endpoint());
    } else if (error == EAGAIN) {
      return;
    } else if (error != ECONNABORTED && error != EINTR) {
      pause(kPause);
      return callbacks_.on_pause(error);
    }
  }
}

}  // namespace twostep::net
