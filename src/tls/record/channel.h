#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "base/buffer.h"
#include "base/time.h"

namespace twostep::tls {

/// What TCP knows of the way to the peer.
struct PathState {
  uint32_t segment_bytes = 0;
  uint32_t window_segments = 0;   // The congestion window.
  uint32_t unacked_segments = 0;  // Sent and not yet acknowledged.
  uint32_t unsent_bytes = 0;      // In the kernel's queue.
  uint32_t retransmissions = 0;   // Since the connection began.
  bool recovering = false;
  Duration round_trip{};
  Duration retransmit_timeout{};
};

/// Reads the `PathState` of one connection. It costs a system call, so ask only when it matters.
class PathProbe {
 public:
  /// Nothing if the socket does not lead to the client itself, or is not TCP.
  virtual std::optional<PathState> path_state() = 0;

 protected:
  ~PathProbe() = default;
};

/// Where a channel's records go.
struct Outlet {
  Buffer& wire;  // Bytes not yet given to the socket.
  PathProbe& probe;
  Instant now;
};

enum class ReadStatus : uint8_t {
  kOpen,
  kPeerClosed,  // close_notify arrived. Writing may go on.
  kFailed,      // Any alert is queued. Nothing more may be read or written.
};

/// The data phase of one TLS connection: bytes in, bytes out, no socket.
class Channel {
 public:
  /// Consumes the whole records in `wire` and appends their authenticated data to `plaintext`.
  ReadStatus read(Buffer& wire, Buffer& plaintext, const Outlet& outlet);

  /// Seals the full records that `plaintext` makes, and holds the rest until the next `write` or `flush`,
  /// so that small writes share a record. False if the channel can send no more.
  [[nodiscard]] bool write(Bytes plaintext, const Outlet& outlet);

  /// Seals what `write` held back.
  [[nodiscard]] bool flush(const Outlet& outlet);

  /// Flushes and sends close_notify. Reading may go on.
  void close(const Outlet& outlet);

  /// How many more bytes fit the record that is being filled, so that a caller's frames can end with it.
  size_t record_room(const Outlet& outlet);

  /// Why the channel failed, in a few words.
  std::string_view failure() const;
};

}  // namespace twostep::tls
