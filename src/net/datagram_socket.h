#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/address.h"
#include "base/buffer.h"

namespace twostep::net {

using DatagramHandler = std::function<void(const Path& path, Bytes datagram)>;

/// Reads several datagrams with each system call. One serves all the sockets of a thread.
class DatagramReader {
 public:
  /// Shows `handler` what is waiting on `socket`, which is bound to `address`, or enough of it for one turn.
  void read(int socket, const Endpoint& address, const DatagramHandler& handler);

 private:
  // Each has room for what the kernel may have joined (GRO). Pages that no datagram reaches cost nothing.
  static constexpr size_t kSlots = 16;
  static constexpr size_t kSlotSize = 64 << 10;

  std::unique_ptr<uint8_t[]> slots_ = std::make_unique_for_overwrite<uint8_t[]>(kSlots * kSlotSize);
};

/// Sends datagrams through one socket, each from the address that its client asked for.
class DatagramWriter {
 public:
  /// `socket` is bound to `address`, and must outlive the writer.
  DatagramWriter(int socket, const Endpoint& address)
      : socket_(socket), names_source_(address.ip.is_wildcard()) {}

  /// Sends datagrams of `segment_size` bytes each, but for a shorter last one, in one system call where the
  /// device allows (GSO). What a full socket does not take is kept. Other errors are losses like any other.
  void send(const Path& path, Bytes datagrams, size_t segment_size);

  /// Whether anything is kept. Until `resume` has sent it, no new batch may begin.
  bool blocked() const { return !kept_.empty(); }
  void resume();

 private:
  struct Kept {
    Path path;
    Buffer datagrams;
    size_t segment_size;
  };

  /// Returns how many bytes are done with.
  size_t send_now(const Path& path, Bytes datagrams, size_t segment_size);

  /// Returns an `errno`, or zero.
  int send_message(const Path& path, Bytes datagrams, size_t segment_size) const;

  int socket_;
  bool names_source_;
  bool offloads_ = true;
  std::vector<Kept> kept_;
};

}  // namespace twostep::net
