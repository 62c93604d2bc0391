#include "server/status/history.h"

#include <algorithm>
#include <map>

#include <fmt/format.h>

namespace twostep::server {
namespace {

std::string sums_by_cipher(const metrics::Scrape& scrape, std::string_view family) {
  const auto found = scrape.find(family);
  if (found == scrape.end()) return "{}";
  std::map<std::string_view, int64_t> sums;
  for (const auto& [labels, sample] : found->second.series) {
    const auto cipher = std::ranges::find(labels, "cipher", &metrics::LabelSet::value_type::first);
    if (cipher != labels.end() && sample.value != 0) sums[cipher->second] += sample.value;
  }
  std::vector<std::string> members;
  members.reserve(sums.size());
  for (const auto& [cipher, sum] : sums) members.push_back(fmt::format(R"("{}":{})", cipher, sum));
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

}  // namespace

void History::record(WallTime now, const metrics::Scrape& scrape) {
  if (points_.size() == kLength) points_.pop_front();
  points_.push_back(fmt::format(R"({{"time":{:.3f},"handshakes":{},"bytes":{},"connections":{}}})",
                                to_seconds(now.time_since_epoch()),
                                sums_by_cipher(scrape, "twostep_handshakes_total"),
                                sums_by_cipher(scrape, "twostep_plaintext_bytes_total"),
                                sums_by_cipher(scrape, "twostep_connections")));
}

std::string History::to_json() const { return fmt::format("[{}]", fmt::join(points_, ",")); }

}  // namespace twostep::server
