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

/// The last minutes of traffic by cipher, so that the dashboard's charts are full when it opens.
class History {
 public:
  static constexpr auto kInterval = std::chrono::seconds(2);
  static constexpr size_t kLength = 300;

  void record(WallTime now, const metrics::Scrape& scrape);

  /// Oldest first. Handshakes and bytes are totals since the start; a cipher with none is left out.
  ///
  ///     [{"time": 1700000000.5, "handshakes": {"aes-128-gcm": 3}, "bytes": {...}, "connections": {...}}]
  Json to_json() const;

 private:
  using SumsByCipher = std::map<std::string, int64_t>;

  struct Point {
    WallTime time;
    SumsByCipher handshakes;
    SumsByCipher bytes;
    SumsByCipher connections;
  };

  static SumsByCipher sums_by_cipher(const metrics::Scrape& scrape, std::string_view family);

  std::deque<Point> points_;
};

}  // namespace twostep::server
