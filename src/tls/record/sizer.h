#pragma once

#include <cstdint>

#include "base/time.h"
#include "tls/record/options.h"
#include "tls/record/outlet.h"

namespace twostep::tls {

/// Follows queued bytes into the flights, one per round trip, in which TCP will send them.
class FlightForecast {
 public:
  FlightForecast() = default;
  FlightForecast(uint64_t window_bytes, bool slow_start);

  /// Moves past `bytes` that are queued ahead of the next record.
  void advance(uint64_t bytes);

  /// The size of the flight that the next byte will be in, and how much of it is still free.
  uint32_t window() const { return window_; }
  uint32_t room() const { return room_; }

 private:
  uint32_t window_ = 1;
  uint32_t room_ = 1;
  bool slow_start_ = false;
};

/// Decides how large each record of one connection may be. A peer can use nothing of a record until it
/// has all of it, so small records arrive sooner and large ones cost less; see docs/record-sizing.md.
class RecordSizer {
 public:
  /// `overhead` is what protection adds to a record. `sizing` must outlive the sizer.
  RecordSizer(const Sizing& sizing, uint8_t overhead) : sizing_(sizing), overhead_(overhead) {}

  /// The most plaintext that the next record may hold, given that `waiting` bytes are ready for it.
  size_t limit(size_t waiting, const Outlet& outlet);

  /// Notes a record of `size` plaintext bytes.
  void sent(size_t size);

  size_t overhead() const { return overhead_; }

 private:
  enum class Path : uint8_t { kUnprobed, kKnown, kHidden };

  void note_activity(Instant now);
  void probe(const Outlet& outlet);
  size_t step_limit() const;
  size_t path_limit() const;

  const Sizing& sizing_;
  Instant last_active_{};
  Instant next_probe_{};
  Duration longest_pause_{};  // Since the last probe.
  FlightForecast flight_;
  uint32_t records_ = 0;  // Since the start, a pause or a loss.
  uint32_t retransmissions_ = 0;
  uint16_t segment_bytes_ = 0;
  uint8_t overhead_;
  Path path_ = Path::kUnprobed;
};

}  // namespace twostep::tls
