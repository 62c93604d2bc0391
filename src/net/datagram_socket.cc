#include "net/datagram_socket.h"

#include <netinet/in.h>
#include <netinet/udp.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>

namespace twostep::net {
namespace {

constexpr size_t kReadsPerTurn = 4;

/// Room for a local address and a segment size.
struct alignas(cmsghdr) Ancillary {
  uint8_t bytes[CMSG_SPACE(sizeof(in6_pktinfo)) + CMSG_SPACE(sizeof(int))];
};

template <typename Value>
Value value_of(const cmsghdr* item) {
  Value value;
  std::memcpy(&value, CMSG_DATA(item), sizeof value);
  return value;
}

template <typename Value>
void append_item(msghdr& message, int level, int type, const Value& value) {
  auto* item =
      reinterpret_cast<cmsghdr*>(static_cast<uint8_t*>(message.msg_control) + message.msg_controllen);
  *item = {.cmsg_len = CMSG_LEN(sizeof value), .cmsg_level = level, .cmsg_type = type};
  std::memcpy(CMSG_DATA(item), &value, sizeof value);
  message.msg_controllen += CMSG_SPACE(sizeof value);
}

void name_source(msghdr& message, const IpAddress& source) {
  if (source.is_v4()) {
    in_pktinfo info{};
    std::memcpy(&info.ipi_spec_dst, Bytes(source.bytes).last<4>().data(), sizeof info.ipi_spec_dst);
    append_item(message, IPPROTO_IP, IP_PKTINFO, info);
  } else {
    in6_pktinfo info{};
    std::memcpy(&info.ipi6_addr, source.bytes.data(), sizeof info.ipi6_addr);
    append_item(message, IPPROTO_IPV6, IPV6_PKTINFO, info);
  }
}

void split_message(msghdr& message, Path path, Bytes datagrams, const DatagramHandler& handler) {
  size_t segment_size = datagrams.size();
  for (cmsghdr* item = CMSG_FIRSTHDR(&message); item != nullptr; item = CMSG_NXTHDR(&message, item)) {
    if (item->cmsg_level == IPPROTO_UDP && item->cmsg_type == UDP_GRO) {
      segment_size = std::max(value_of<int>(item), 1);
    } else if (item->cmsg_level == IPPROTO_IP && item->cmsg_type == IP_PKTINFO) {
      const auto octets = std::bit_cast<std::array<uint8_t, 4>>(value_of<in_pktinfo>(item).ipi_addr);
      path.local.ip = IpAddress::from_v4(octets);
    } else if (item->cmsg_level == IPPROTO_IPV6 && item->cmsg_type == IPV6_PKTINFO) {
      path.local.ip = std::bit_cast<IpAddress>(value_of<in6_pktinfo>(item).ipi6_addr);
    }
  }
  for (size_t start = 0; start < datagrams.size(); start += segment_size) {
    handler(path, datagrams.subspan(start, std::min(segment_size, datagrams.size() - start)));
  }
}

}  // namespace

void DatagramReader::read(int socket, const Endpoint& address, const DatagramHandler& handler) {
  std::array<NativeAddress, kSlots> senders;
  std::array<Ancillary, kSlots> ancillaries;
  std::array<iovec, kSlots> rooms;
  std::array<mmsghdr, kSlots> messages;
  for (size_t round = 0; round < kReadsPerTurn; ++round) {
    for (size_t i = 0; i < kSlots; ++i) {
      rooms[i] = {&slots_[i * kSlotSize], kSlotSize};
      messages[i].msg_hdr = {senders[i].get(), senders[i].size,  &rooms[i], 1,
                             &ancillaries[i],  sizeof(Ancillary)};
    }
    const int count = recvmmsg(socket, messages.data(), kSlots, 0, nullptr);
    for (int i = 0; i < count; ++i) {
      split_message(messages[i].msg_hdr, {address, *senders[i].endpoint()},
                    {&slots_[i * kSlotSize], messages[i].msg_len}, handler);
    }
    if (count != kSlots) return;
  }
}

void DatagramWriter::send(const Path& path, Bytes datagrams, size_t segment_size) {
  if (kept_.empty()) datagrams = datagrams.subspan(send_now(path, datagrams, segment_size));
  if (!datagrams.empty()) kept_.emplace_back(Kept{path, {}, segment_size}).datagrams.append(datagrams);
}

void DatagramWriter::resume() {
  while (!kept_.empty()) {
    Kept& first = kept_.front();
    first.datagrams.consume(send_now(first.path, first.datagrams.bytes(), first.segment_size));
    if (!first.datagrams.empty()) return;
    kept_.erase(kept_.begin());
  }
}

size_t DatagramWriter::send_now(const Path& path, Bytes datagrams, size_t segment_size) {
  const bool offloaded = offloads_ && datagrams.size() > segment_size;
  if (offloaded) {
    const int error = send_message(path, datagrams, segment_size);
    if (error == EAGAIN) return 0;
    if (error != EIO && error != EINVAL) return datagrams.size();
  }
  for (size_t sent = 0; sent < datagrams.size(); sent += segment_size) {
    const int error =
        send_message(path, datagrams.subspan(sent, std::min(segment_size, datagrams.size() - sent)), 0);
    if (error == EAGAIN) return sent;
    // A client can cause the same errors with its address, so only this shows that the device was at fault.
    if (offloaded && sent == 0 && error == 0) offloads_ = false;
  }
  return datagrams.size();
}

int DatagramWriter::send_message(const Path& path, Bytes datagrams, size_t segment_size) const {
  NativeAddress receiver(path.remote);
  iovec content{const_cast<uint8_t*>(datagrams.data()), datagrams.size()};
  Ancillary ancillary{};
  msghdr message{receiver.get(), receiver.size, &content, 1, &ancillary};
  if (names_source_) name_source(message, path.local.ip);
  if (segment_size != 0) append_item(message, IPPROTO_UDP, UDP_SEGMENT, static_cast<uint16_t>(segment_size));
  return sendmsg(socket_, &message, 0) < 0 ? errno : 0;
}

}  // namespace twostep::net
