#pragma once

#include <deque>
#include <string>

#include "base/time.h"
#include "metrics/registry.h"

namespace twostep::server {

/// The last minutes of traffic by cipher, so that the dashboard's charts are full when it opens.
class History {
 public:
  static constexpr auto kInterval = std::chrono::seconds(2);
  static constexpr size_t kLength = 300;

  void record(WallTime now, const metrics::Scrape& scrape);

  /// Oldest first. Handshakes and bytes are totals since the start; a cipher with none is left out.
  ///
  ///     [{"time": 1700000000.5, "handshakes": {"aes-128-gcm": 3}, "bytes": {...}, "connections": {...}}]
  std::string to_json() const;

 private:
  std::deque<std::string> points_;  // As JSON.
};

}  // namespace twostep::server
