#include "server/status/history.h"

#include <algorithm>

#include <nlohmann/json.hpp>

namespace twostep::server {

double unix_seconds(WallTime time) {
  const auto milliseconds = std::chrono::round<std::chrono::milliseconds>(time.time_since_epoch());
  return std::chrono::duration<double>(milliseconds).count();
}

History::Sums History::sums_by(std::string_view label, const metrics::Scrape& scrape,
                               std::string_view family) {
  const auto found = scrape.find(family);
  if (found == scrape.end()) return {};
  Sums sums;
  for (const auto& [labels, sample] : found->second.series) {
    const auto key = std::ranges::find(labels, label, &metrics::LabelSet::value_type::first);
    if (key != labels.end() && sample.value != 0) sums[key->second] += sample.value;
  }
  return sums;
}

History::Sums History::by_class(const Sums& by_status) {
  Sums sums;
  // 499 is no reply, and no fault of the request's either.
  for (const auto& [status, count] : by_status)
    sums[status == "499" ? status : status.substr(0, 1) + "xx"] += count;
  return sums;
}

void History::record(WallTime now, const metrics::Scrape& scrape) {
  if (points_.size() == kLength) points_.pop_front();
  points_.push_back({.time = now,
                     .handshakes = sums_by("cipher", scrape, "twostep_handshakes_total"),
                     .bytes = sums_by("cipher", scrape, "twostep_plaintext_bytes_total"),
                     .connections = sums_by("cipher", scrape, "twostep_connections"),
                     .replies = by_class(sums_by("code", scrape, "twostep_requests_total")),
                     .refusals = sums_by("limit", scrape, "twostep_limit_refusals_total"),
                     .failures = sums_by("reason", scrape, "twostep_handshake_failures_total")});
}

Json History::to_json() const {
  Json points = Json::array();
  for (const Point& point : points_) {
    points.push_back({{"time", unix_seconds(point.time)},
                      {"handshakes", point.handshakes},
                      {"bytes", point.bytes},
                      {"connections", point.connections},
                      {"replies", point.replies},
                      {"refusals", point.refusals},
                      {"failures", point.failures}});
  }
  return points;
}

}  // namespace twostep::server
