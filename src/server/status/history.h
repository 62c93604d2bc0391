#pragma once

#include <deque>
#include <map>
#include <string>

#include "base/json.h"
#include "base/time.h"
#include "metrics/registry.h"

namespace twostep::server {

/// Seconds since 1970, to the millisecond.
double unix_seconds(WallTime time);

/// The last minutes of traffic and trouble, so that a dashboard that has just opened knows what is recent.
class History {
 public:
  static constexpr auto kInterval = std::chrono::seconds(2);
  static constexpr size_t kLength = 300;

  void record(WallTime now, const metrics::Scrape& scrape);

  /// Oldest first. All but `connections` are totals since the start, and zeros are left out.
  ///
  ///     [{"time": 1700000000.5, "handshakes": {"aes-128-gcm": 3}, "bytes": {...}, "connections": {...},
  ///       "replies": {"2xx": 9, "499": 1}, "refusals": {"queue": 2}, "failures": {"no_hello": 5}}]
  Json to_json() const;

 private:
  using Sums = std::map<std::string, int64_t>;

  struct Point {
    WallTime time;
    Sums handshakes;
    Sums bytes;
    Sums connections;
    Sums replies;
    Sums refusals;
    Sums failures;
  };

  static Sums sums_by(std::string_view label, const metrics::Scrape& scrape, std::string_view family);
  static Sums by_class(const Sums& by_status);

  std::deque<Point> points_;
};

}  // namespace twostep::server
