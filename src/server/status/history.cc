#include "server/status/history.h"

#include <algorithm>

#include <nlohmann/json.hpp>

namespace twostep::server {

double unix_seconds(WallTime time) {
  const auto milliseconds = std::chrono::round<std::chrono::milliseconds>(time.time_since_epoch());
  return std::chrono::duration<double>(milliseconds).count();
}

History::SumsByCipher History::sums_by_cipher(const metrics::Scrape& scrape, std::string_view family) {
  const auto found = scrape.find(family);
  if (found == scrape.end()) return {};
  SumsByCipher sums;
  for (const auto& [labels, sample] : found->second.series) {
    const auto cipher = std::ranges::find(labels, "cipher", &metrics::LabelSet::value_type::first);
    if (cipher != labels.end() && sample.value != 0) sums[cipher->second] += sample.value;
  }
  return sums;
}

void History::record(WallTime now, const metrics::Scrape& scrape) {
  if (points_.size() == kLength) points_.pop_front();
  points_.push_back({.time = now,
                     .handshakes = sums_by_cipher(scrape, "twostep_handshakes_total"),
                     .bytes = sums_by_cipher(scrape, "twostep_plaintext_bytes_total"),
                     .connections = sums_by_cipher(scrape, "twostep_connections")});
}

Json History::to_json() const {
  Json points = Json::array();
  for (const Point& point : points_) {
    points.push_back({{"time", unix_seconds(point.time)},
                      {"handshakes", point.handshakes},
                      {"bytes", point.bytes},
                      {"connections", point.connections}});
  }
  return points;
}

}  // namespace twostep::server
