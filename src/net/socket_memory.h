#pragma once

#include <functional>

#include "net/timer.h"

namespace twostep::net {

/// Keeps count of what the kernel holds for a socket that is under backpressure or has sent much, which can
/// be megabytes.
class SocketMemory {
 public:
  /// `on_due` must look at the socket and call `record` or `clear`.
  SocketMemory(Loop& loop, std::function<void()> on_due) : loop_(loop), timer_(loop, std::move(on_due)) {}
  ~SocketMemory() { clear(); }

  /// Asks for a first look, once the queues have had time to fill.
  void begin() {
    if (!timer_.running()) timer_.start(std::chrono::milliseconds(20));
  }

  void record(size_t bytes) {
    count(bytes);
    timer_.start(std::chrono::seconds(1));
  }

  void clear() {
    count(0);
    timer_.stop();
  }

  size_t bytes() const { return bytes_; }

 private:
  void count(size_t bytes) {
    MemoryGauge* gauge = loop_.memory_gauge();
    if (gauge != nullptr && bytes != bytes_) gauge->count_socket_bytes(bytes_, bytes);
    bytes_ = bytes;
  }

  Loop& loop_;
  Timer timer_;
  size_t bytes_ = 0;
};

}  // namespace twostep::net
