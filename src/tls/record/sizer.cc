#include "tls/record/sizer.h"

#include <algorithm>

namespace twostep::tls {
namespace {

using namespace std::chrono_literals;

/// Plaintext that fits one segment of nearly any path, whatever its IP and TCP options.
constexpr size_t kSmallRecord = 1369;

constexpr uint32_t kSmallestSegment = 536;  // RFC 9293 §3.7.1.
constexpr uint32_t kEthernetSegment = 1460;

/// RFC 6928: the segments that TCP sends before it hears from the peer, at first and after a pause.
constexpr uint32_t kInitialWindow = 10;

/// A record takes at most this fraction of a flight, so that a late segment holds up little else.
constexpr uint32_t kRecordsPerFlight = 4;

/// From here on every record is full. Cutting one to fit its flight would gain too little.
constexpr uint32_t kWideWindow = kRecordsPerFlight * kMaxRecordPlaintext;

/// The window changes once per round trip. On short paths this bounds the cost of asking.
constexpr Duration kMinProbeInterval = 20ms;

}  // namespace

FlightForecast::FlightForecast(uint64_t window_bytes, bool slow_start)
    : window_(static_cast<uint32_t>(std::clamp<uint64_t>(window_bytes, 1, kWideWindow))),
      room_(window_),
      slow_start_(slow_start) {}

void FlightForecast::advance(uint64_t bytes) {
  // RFC 5681 §3.1: slow start doubles the window with each flight. Later growth is too slow to matter.
  while (bytes >= room_ && slow_start_ && window_ < kWideWindow) {
    bytes -= room_;
    room_ = window_ *= 2;
  }
  room_ = static_cast<uint32_t>(bytes < room_ ? room_ - bytes : window_ - (bytes - room_) % window_);
}

size_t RecordSizer::limit(size_t waiting, const Outlet& outlet) {
  if (sizing_.mode == SizingMode::kFixed) return sizing_.fixed_size;
  note_activity(outlet.now);
  if (sizing_.mode == SizingMode::kStepped || path_ == Path::kHidden) return step_limit();

  // Until the first probe it is open whether the steps apply, so the answer must suit both.
  const size_t small = path_ == Path::kKnown ? kSmallRecord : std::min(kSmallRecord, step_limit());
  if (waiting >= small && outlet.now >= next_probe_) probe(outlet);
  switch (path_) {
    case Path::kUnprobed: return small;
    case Path::kKnown: return path_limit();
    case Path::kHidden: break;
  }
  return step_limit();
}

void RecordSizer::sent(size_t size) {
  if (records_ != UINT32_MAX) ++records_;
  if (path_ == Path::kKnown) flight_.advance(size + overhead_);
}

void RecordSizer::note_activity(Instant now) {
  const Duration pause = now - last_active_;
  last_active_ = now;
  longest_pause_ = std::max(longest_pause_, pause);
  if (path_ != Path::kKnown && pause >= sizing_.idle_reset) records_ = 0;
}

void RecordSizer::probe(const Outlet& outlet) {
  const std::optional<PathState> path = outlet.probe.path_state();
  if (!path) {
    path_ = Path::kHidden;
    return;
  }
  // RFC 5681 §4.1: after a pause TCP starts again from the initial window. Linux does so only when it
  // next sends, so the window that it reports now is stale. A backlog means that TCP never paused.
  const bool paused = longest_pause_ > path->retransmit_timeout && path->unsent_bytes == 0;
  const bool lost = path->recovering || path->retransmissions != retransmissions_;
  if (paused || lost) records_ = 0;

  const uint64_t segment = std::max(path->segment_bytes, kSmallestSegment);
  const uint32_t window = paused ? std::min(path->window_segments, kInitialWindow) : path->window_segments;
  flight_ = FlightForecast(window * segment, window < path->window_segments || path->slow_start);
  flight_.advance(path->unacked_segments * segment + path->unsent_bytes + outlet.wire.size());

  // Larger segments are those of loopback or jumbo frames, and a relay may well cut them up.
  segment_bytes_ = static_cast<uint16_t>(segment <= kEthernetSegment ? segment : kSmallRecord + overhead_);
  retransmissions_ = path->retransmissions;
  longest_pause_ = {};
  next_probe_ = outlet.now + std::max(path->round_trip, kMinProbeInterval);
  path_ = Path::kKnown;
}

size_t RecordSizer::step_limit() const {
  const size_t step = records_ / std::max(sizing_.records_per_step, 1U);
  return step < sizing_.step_sizes.size() ? sizing_.step_sizes[step] : kMaxRecordPlaintext;
}

size_t RecordSizer::path_limit() const {
  const bool opening = records_ < kInitialWindow;
  if (!opening && flight_.window() >= kWideWindow) return kMaxRecordPlaintext;

  const uint32_t segments = opening ? 1 : std::max(flight_.window() / kRecordsPerFlight / segment_bytes_, 1U);
  uint32_t record = segments * segment_bytes_;
  // End with the flight, unless that leaves a record that is mostly overhead.
  if (flight_.room() >= 4U * overhead_) record = std::min(record, flight_.room());
  return record - overhead_;
}

}  // namespace twostep::tls
