#include "net/socket.h"

#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/text.h"

namespace twostep::net {
namespace {

constexpr int kFrugalQueue = 64 << 10;

std::optional<tcp_info> read_tcp_info(int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) return std::nullopt;
  return info;
}

/// EADDRNOTAVAIL means that no port is left, or that there is no address to send from, as when IPv6 is off.
/// UDP has ports of its own and sends nothing to connect, so it can tell the two apart.
bool has_source_address(const NativeAddress& peer) {
  const Descriptor socket(::socket(peer.storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return !socket || connect(socket.get(), peer.get(), peer.size) == 0;
}

tl::unexpected<ConnectError> connect_error(int error, const NativeAddress& peer) {
  const bool lacks_ports = error == EADDRNOTAVAIL && has_source_address(peer);
  return tl::unexpected(ConnectError{error, lacks_ports ? Lack::kPorts : lack_of(error)});
}

}  // namespace

void set_option(int socket, int level, int option, int value) {
  setsockopt(socket, level, option, &value, sizeof value);
}

Lack lack_of(int error) {
  if (error == EMFILE || error == ENFILE) return Lack::kDescriptors;
  return error == ENOBUFS || error == ENOMEM ? Lack::kMemory : Lack::kNothing;
}

tl::expected<Descriptor, ConnectError> begin_connect(const SocketAddress& address) {
  const NativeAddress native(address);
  Descriptor socket(::socket(native.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return connect_error(errno, native);
  if (std::holds_alternative<Endpoint>(address)) set_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  if (connect(socket.get(), native.get(), native.size) != 0 && errno != EINPROGRESS) {
    return connect_error(errno, native);
  }
  return socket;
}

void shrink_receive_buffer(int socket) { set_option(socket, SOL_SOCKET, SO_RCVBUF, kFrugalQueue); }

void limit_unsent_bytes(int socket, bool limited) {
  set_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, limited ? kFrugalQueue : 0);
}

size_t queued_memory(int socket) {
  std::array<uint32_t, SK_MEMINFO_VARS> info{};
  socklen_t size = sizeof info;
  getsockopt(socket, SOL_SOCKET, SO_MEMINFO, info.data(), &size);
  // TCP counts its send queue in the first of these, and a Unix socket in the second.
  return size_t{info[SK_MEMINFO_RMEM_ALLOC]} +
         std::max(info[SK_MEMINFO_WMEM_QUEUED], info[SK_MEMINFO_WMEM_ALLOC]);
}

int take_error(int socket) {
  int error = 0;
  socklen_t size = sizeof error;
  return getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

void reset_on_close(int socket) {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

bool peer_has_hung_up(int socket) {
  pollfd watched{.fd = socket, .events = POLLRDHUP};
  return poll(&watched, 1, 0) > 0;
}

size_t unacknowledged_bytes(int socket) {
  // A reset connection has dropped its queue, but still reports the size.
  constexpr uint8_t kTcpClosed = 7;
  if (const auto info = read_tcp_info(socket); info && info->tcpi_state == kTcpClosed) return 0;
  int bytes = 0;
  return ioctl(socket, SIOCOUTQ, &bytes) == 0 ? static_cast<size_t>(bytes) : 0;
}

bool takes_both_families(int socket) {
  int v6_only = 1;
  socklen_t size = sizeof v6_only;
  return getsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &v6_only, &size) == 0 && v6_only == 0;
}

std::optional<Endpoint> local_endpoint(int socket) {
  NativeAddress address;
  if (getsockname(socket, address.get(), &address.size) != 0) return std::nullopt;
  return address.endpoint();
}

std::optional<tls::PathState> path_state(int socket) {
  const auto info = read_tcp_info(socket);
  if (!info) return std::nullopt;
  return tls::PathState{
      .segment_bytes = info->tcpi_snd_mss,
      .window_segments = info->tcpi_snd_cwnd,
      .unacked_segments = info->tcpi_unacked,
      .unsent_bytes = info->tcpi_notsent_bytes,
      .retransmissions = info->tcpi_total_retrans,
      .slow_start = info->tcpi_snd_cwnd < info->tcpi_snd_ssthresh,
      .recovering = info->tcpi_ca_state >= TCP_CA_Recovery,
      .round_trip = std::chrono::microseconds(info->tcpi_rtt),
      .retransmit_timeout = std::chrono::microseconds(info->tcpi_rto),
  };
}

std::optional<Duration> time_since_delivery(int socket) {
  const auto info = read_tcp_info(socket);
  if (!info) return std::nullopt;
  // Sending alone may be retransmission to a dead peer, and acknowledgements alone may answer window probes.
  return std::chrono::milliseconds(std::max(info->tcpi_last_data_sent, info->tcpi_last_ack_recv));
}

}  // namespace twostep::net
