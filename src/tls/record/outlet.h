#pragma once

#include <cstdint>
#include <optional>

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
  bool slow_start = false;        // The window is below the slow-start threshold.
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

}  // namespace twostep::tls
