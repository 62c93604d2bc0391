#include "server/status/history.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

namespace twostep::server {
namespace {

constexpr metrics::Family kBytes{"twostep_plaintext_bytes_total", ""};

WallTime at(int64_t seconds) { return WallTime(std::chrono::seconds(seconds)); }

TEST(History, AddsUpEachCipherOverItsOtherLabels) {
  metrics::Registry registry;
  registry.value(kBytes, {{"cipher", "aes-128-gcm"}, {"direction", "in"}}).add(3);
  registry.value(kBytes, {{"cipher", "aes-128-gcm"}, {"direction", "out"}}).add(4);
  registry.value(kBytes, {{"cipher", "aes-256-gcm"}, {"direction", "out"}});
  registry.value(kBytes, {{"cipher", "chacha20-poly1305"}, {"direction", "out"}}).add(5);
  metrics::Scrape scrape;
  registry.add_to(scrape);

  History history;
  history.record(at(9), scrape);
  EXPECT_EQ(json_text(history.to_json()),
            R"([{"time":9.0,"handshakes":{},)"
            R"("bytes":{"aes-128-gcm":7,"chacha20-poly1305":5},"connections":{},)"
            R"("replies":{},"refusals":{},"failures":{}}])");
}

TEST(History, AddsUpRepliesByClassAndKeeps499Apart) {
  constexpr metrics::Family kRequests{"twostep_requests_total", ""};
  metrics::Registry registry;
  for (const char* code : {"200", "204", "404", "499", "502", "504"}) {
    for (const char* listener : {"a", "b"})
      registry.value(kRequests, {{"code", code}, {"listener", listener}}).add();
  }
  metrics::Scrape scrape;
  registry.add_to(scrape);

  History history;
  history.record(at(9), scrape);
  EXPECT_EQ(json_text(history.to_json()[0]["replies"]), R"({"2xx":4,"499":2,"4xx":2,"5xx":4})");
}

TEST(History, ForgetsTheOldestPoints) {
  History history;
  EXPECT_EQ(json_text(history.to_json()), "[]");
  for (size_t second = 0; second < History::kLength + 2; ++second)
    history.record(at(static_cast<int64_t>(second)), {});
  EXPECT_TRUE(json_text(history.to_json()).starts_with(R"([{"time":2.0,)"));
}

}  // namespace
}  // namespace twostep::server
