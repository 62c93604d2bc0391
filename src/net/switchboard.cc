#include "net/switchboard.h"

#include <sys/uio.h>

#include <cerrno>
#include <random>

#include "base/text.h"
#include "net/socket.h"

namespace twostep::net {
namespace {

constexpr int kInboxBuffer = 4 << 20;
constexpr size_t kCollectedPerTurn = 64;
constexpr size_t kLargestForwarded = 64 << 10;

/// Stands before each datagram. Different releases meet here, so a change needs a new version.
struct Envelope {
  uint16_t version = 1;
  Path path;
};
static_assert(sizeof(Envelope) == 38);

}  // namespace

Switchboard::Switchboard() : process_(std::random_device()() & 0xffffff) {}

Result<> Switchboard::grow_to(size_t workers) {
  while (inboxes_.size() < workers) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0)
      return fail("cannot connect the workers for HTTP/3: {}", error_text(errno));
    set_option(ends[0], SOL_SOCKET, SO_SNDBUF, kInboxBuffer);
    inlets_[number_of(inboxes_.size())] = std::make_shared<Descriptor>(ends[0]);
    inboxes_.push_back(std::make_shared<Descriptor>(ends[1]));
  }
  return {};
}

void Switchboard::adopt(uint32_t number, Descriptor inlet) {
  if (!peer_has_hung_up(inlet.get())) inlets_[number] = std::make_shared<Descriptor>(std::move(inlet));
}

bool Switchboard::forward(uint32_t number, const Path& path, Bytes datagram) const {
  const auto inlet = inlets_.find(number);
  if (inlet == inlets_.end()) return false;
  Envelope envelope{.path = path};
  iovec parts[] = {{&envelope, sizeof envelope}, {const_cast<uint8_t*>(datagram.data()), datagram.size()}};
  const msghdr message{.msg_iov = parts, .msg_iovlen = std::size(parts)};
  return sendmsg(inlet->second->get(), &message, MSG_NOSIGNAL) >= 0 || errno == EAGAIN;
}

void Switchboard::collect(size_t worker, const DatagramHandler& handler) const {
  Envelope envelope;
  Buffer buffer;
  const MutableBytes room = buffer.reserve(kLargestForwarded);
  iovec parts[] = {{&envelope, sizeof envelope}, {room.data(), room.size()}};
  for (size_t count = 0; count < kCollectedPerTurn; ++count) {
    const ssize_t size = readv(inbox(worker), parts, std::size(parts));
    if (size <= ssize_t{sizeof envelope}) return;
    if (envelope.version == Envelope().version) handler(envelope.path, room.first(size - sizeof envelope));
  }
}

}  // namespace twostep::net
