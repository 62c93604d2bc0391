#pragma once

#include "metrics/registry.h"
#include "net/loop.h"
#include "net/timer.h"
#include "overload/arbiter.h"

namespace twostep::overload {

/// Adds one worker's `memory_tally` to the shared quota, tells its loop how near the limit is, and gives
/// memory back to the system once it is free.
class MemoryMeter final : net::MemoryGauge {
 public:
  MemoryMeter(net::Loop& loop, metrics::Registry& registry, Arbiter& arbiter);
  ~MemoryMeter();
  MemoryMeter(const MemoryMeter&) = delete;
  MemoryMeter& operator=(const MemoryMeter&) = delete;

  /// Makes this worker's part of the quota exact.
  void publish();

  /// Publishes, and gives memory back to the system if much has been freed.
  void settle();

 private:
  net::MemoryPressure pressure() override;
  void count_socket_bytes(size_t before, size_t after) override;
  void tend();

  net::Loop& loop_;
  Arbiter& arbiter_;
  Quota& quota_;
  Quota& sockets_;
  metrics::Value& buffer_bytes_;
  metrics::Value& used_bytes_;
  net::Timer timer_;
  size_t published_ = 0;
  size_t published_buffers_ = 0;
  size_t peak_ = 0;          // Since memory was last given back.
  size_t freed_before_ = 0;  // `MemoryTally::freed` at that time.
  bool short_ = false;
};

}  // namespace twostep::overload
