#include "net/datagram_port.h"

#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/udp.h>

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "net/socket.h"

namespace twostep::net {
namespace {

// One socket holds the bursts of all a worker's clients. net.core.rmem_max and wmem_max may allow less.
constexpr int kDatagramBuffer = 4 << 20;

tl::expected<Descriptor, int> bind_datagram_socket(const Endpoint& address, bool both_families) {
  const NativeAddress native(address);
  Descriptor socket(::socket(native.storage.ss_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return tl::unexpected(errno);
  const int fd = socket.get();
  set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
  set_option(fd, SOL_SOCKET, SO_RCVBUF, kDatagramBuffer);
  set_option(fd, SOL_SOCKET, SO_SNDBUF, kDatagramBuffer);
  set_option(fd, IPPROTO_UDP, UDP_GRO, 1);
  // RFC 9000 §14: no fragments. QUIC probes for the path's size itself, and so needs no ICMP to be believed.
  set_option(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
  if (address.ip.is_v4()) {
    set_option(fd, IPPROTO_IP, IP_PKTINFO, address.ip.is_wildcard());
  } else {
    set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, !both_families);
    set_option(fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE);
    set_option(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, address.ip.is_wildcard());
  }
  if (bind(fd, native.get(), native.size) != 0) return tl::unexpected(errno);
  return socket;
}

std::string datagram_remedy(uint16_t port, int error) {
  if (error == EADDRINUSE) {
    return fmt::format(
        "the port is already in use; stop the program that has it (`ss -lunp sport = :{}` names it) or "
        "remove "
        "http3",
        port);
  }
  if (error == EACCES)
    return "permission denied, as ports below 1024 are privileged; restart twostep to add http3";
  return error_text(error);
}

}  // namespace

Result<DatagramPort::Shared> DatagramPort::open(const ListeningSocket& listener) {
  const auto& address = std::get<Endpoint>(listener.address());
  auto socket = bind_datagram_socket(address, takes_both_families(listener.fd()));
  if (!socket)
    return fail("cannot listen on {} for UDP: {}", listener.to_string(),
                datagram_remedy(address.port, socket.error()));
  return std::make_shared<DatagramPort>(std::move(*socket));
}

std::vector<DatagramPort::Shared> DatagramPort::adopt(std::vector<Descriptor> sockets) {
  std::vector<Shared> ports;
  for (Descriptor& socket : sockets) {
    if (!ports.empty() && ports.back()->address_ == local_endpoint(socket.get())) {
      ports.back()->sockets_.push_back(std::move(socket));
    } else {
      ports.push_back(std::make_shared<DatagramPort>(std::move(socket)));
    }
  }
  return ports;
}

DatagramPort::DatagramPort(Descriptor first)
    : address_(local_endpoint(first.get()).value_or(Endpoint{})),
      both_families_(takes_both_families(first.get())) {
  sockets_.push_back(std::move(first));
}

// The kernel fills a gap with the group's last socket. Closing from the end keeps the order of a new server's
// sockets, which may have joined while this one was draining.
DatagramPort::~DatagramPort() {
  while (!sockets_.empty()) sockets_.pop_back();
}

bool DatagramPort::belongs_to(const ListeningSocket& listener) const {
  return listener.address() == SocketAddress(address_) &&
         takes_both_families(listener.fd()) == both_families_;
}

void DatagramPort::grow_to(size_t count) {
  while (sockets_.size() < count) {
    auto socket = bind_datagram_socket(address_, both_families_);
    if (!socket) return;
    sockets_.push_back(std::move(*socket));
  }
}

// Classic BPF needs no privilege. If the kernel refuses it all the same, workers pass packets to each other.
void DatagramPort::steer(size_t count) const {
  constexpr uint32_t kLongHeaderBit = 0x80;
  constexpr uint32_t kIdInLongHeader = 6;
  constexpr uint32_t kIdInShortHeader = 1;
  sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, kLongHeaderBit, 0, 2),
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, kIdInLongHeader),
      BPF_STMT(BPF_JMP | BPF_JA, 1),
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, kIdInShortHeader),
      BPF_STMT(BPF_ALU | BPF_MOD | BPF_K, static_cast<uint32_t>(std::min(count, sockets_.size()))),
      BPF_STMT(BPF_RET | BPF_A, 0),
  };
  const sock_fprog program{std::size(steps), steps};
  setsockopt(sockets_.front().get(), SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof program);
}

bool DatagramPort::covers(const Endpoint& local) const {
  if (!address_.ip.is_wildcard()) return local == address_;
  return local.port == address_.port && (both_families_ || local.ip.is_v4() == address_.ip.is_v4());
}

}  // namespace twostep::net
