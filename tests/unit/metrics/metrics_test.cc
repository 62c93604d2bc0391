#include <thread>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "metrics/exposition.h"

namespace twostep::metrics {
namespace {

constexpr int64_t kBounds[] = {5'000'000, 300'000'000};
constexpr Family kRequests{"test_requests_total", "Requests, \"served\"\\\nso far."};
constexpr Family kOpen{"test_open", "Open now.", Type::kGauge};
constexpr Family kLatency{"test_latency_seconds", "Latency.", Type::kHistogram, 1e-9, kBounds};

/// The sum of two workers' registries.
Scrape sample_scrape() {
  Registry one;
  Registry two;
  one.value(kRequests, {{"listener", "a\"b\\\n"}, {"code", "200"}}).add(9'007'199'254'740'992);
  two.value(kRequests, {{"code", "200"}, {"listener", "a\"b\\\n"}}).add();
  two.value(kRequests, {{"code", "404"}, {"listener", "web"}});
  one.value(kOpen).add(3);
  two.value(kOpen).add(-1);
  one.histogram(kLatency, {{"cipher", "aes"}}).observe(5'000'000, 2);
  two.histogram(kLatency, {{"cipher", "aes"}}).observe(5'000'001);
  two.histogram(kLatency, {{"cipher", "aes"}}).observe(1'000'000'000);
  Scrape scrape;
  one.add_to(scrape);
  two.add_to(scrape);
  return scrape;
}

TEST(Exposition, PrometheusTextAddsUpTheRegistries) {
  EXPECT_EQ(to_prometheus(sample_scrape()), R"(# HELP test_latency_seconds Latency.
# TYPE test_latency_seconds histogram
test_latency_seconds_bucket{cipher="aes",le="0.005"} 2
test_latency_seconds_bucket{cipher="aes",le="0.3"} 3
test_latency_seconds_bucket{cipher="aes",le="+Inf"} 4
test_latency_seconds_sum{cipher="aes"} 1.015000001
test_latency_seconds_count{cipher="aes"} 4
# HELP test_open Open now.
# TYPE test_open gauge
test_open 2
# HELP test_requests_total Requests, "served"\\\nso far.
# TYPE test_requests_total counter
test_requests_total{code="200",listener="a\"b\\\n"} 9007199254740993
test_requests_total{code="404",listener="web"} 0
)");
}

TEST(Exposition, JsonHoldsTheSameFigures) {
  using nlohmann::json;
  const json all = json::parse(json_text(to_json(sample_scrape())));
  EXPECT_EQ(all["test_open"],
            json::parse(R"({"type": "gauge", "help": "Open now.", "series": [{"labels": {}, "value": 2}]})"));
  EXPECT_EQ(all["test_requests_total"]["series"][0]["labels"]["listener"], "a\"b\\\n");
  EXPECT_EQ(all["test_latency_seconds"]["series"], json::parse(R"([{
      "labels": {"cipher": "aes"}, "sum": 1.015000001, "count": 4,
      "buckets": [{"le": 0.005, "count": 2}, {"le": 0.3, "count": 3}, {"le": null, "count": 4}]}])"));
  EXPECT_EQ(json_text(to_json({})), "{}");
}

TEST(Exposition, JsonKeepsItsOrderAndWholeNumbers) {
  const Json all = to_json(sample_scrape());
  EXPECT_EQ(json_text(all["test_open"]),
            R"({"type":"gauge","help":"Open now.","series":[{"labels":{},"value":2}]})");
  EXPECT_EQ(json_text(all["test_requests_total"]["series"][0]["value"]), "9007199254740993");
}

TEST(Registry, CanBeScrapedWhileItsThreadAddsSeries) {
  Registry registry;
  Value& first = registry.value(kRequests);
  std::thread worker([&] {
    for (int i = 0; i < 500; ++i) {
      registry.value(kOpen, {{"n", std::to_string(i)}}).set(i);
      first.add();
    }
  });
  for (int64_t seen = 0; seen < 500;) {
    Scrape scrape;
    registry.add_to(scrape);
    const int64_t now = scrape[kRequests.name].series[{}].value;
    EXPECT_GE(now, std::exchange(seen, now));
  }
  worker.join();
  EXPECT_EQ(&first, &registry.value(kRequests));
}

}  // namespace
}  // namespace twostep::metrics
