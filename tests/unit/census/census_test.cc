#include <thread>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "census/rig.h"

namespace twostep::census {
namespace {

using Counting = CensusRig;

TEST_F(Counting, AKindIsWhatThePolicyReads) {
  Server server = server_with(
      "hosts: [{names: [old.test], min_version: 1.3}], leanings: [{leaning: aes, networks: [10.0.0.0/8]}]");
  const KindId kind = server.hear(curl("a.test")).kind;
  Hello noisy = curl("b.test");
  noisy.suites.insert(noisy.suites.begin(), kGrease);
  noisy.padding = 100;
  EXPECT_EQ(server.hear(noisy, "192.0.2.2").kind, kind);

  Hello reordered = curl("a.test");
  std::ranges::reverse(reordered.suites);
  const std::set kinds = {kind, server.hear(reordered).kind, server.hear(curl("old.test")).kind,
                          server.hear(curl("a.test"), "10.0.0.1").kind};
  EXPECT_EQ(kinds.size(), 4U);
}

TEST_F(Counting, ABrokenImitationDoesNotMarkAKindAsRefused) {
  Server server = server_with("");
  const KindId kind = server.hear(curl()).kind;
  std::string broken = curl().records();
  broken.back() = 1;  // The length of its key shares.
  const Server::Answer answer = server.hear(broken);
  EXPECT_EQ(answer.selection.refusal, tls::Failure::kProtocolError);
  EXPECT_NE(answer.kind, kind);
  EXPECT_EQ(census_.heaviest().rows.size(), 2U);
}

TEST_F(Counting, WorkersAddUpAndTheLatestOutcomeStands) {
  Server before = server_with("", 0);
  Server after = server_with("min_version: 1.3", 1);
  const KindId kind = before.hear(Hello{}).kind;
  before.hear(Hello{});
  after.hear(Hello{});
  for (const size_t worker : {0, 1}) census_.table_of(worker)->count_bytes(kind, 1, 10);
  const Tally tally = census_.heaviest();
  ASSERT_EQ(tally.rows.size(), 1U);
  const Row& row = tally.rows.front();
  EXPECT_EQ(std::tie(row.handshakes, row.refusals, row.bytes_in, row.bytes_out), std::tuple(3U, 1U, 2U, 20U));
  EXPECT_EQ(row.latest.failure, tls::Failure::kOldVersion);
}

TEST_F(Counting, WhatHasNoRowIsLeftOutAndMayBeReadMeanwhile) {
  Server server = server_with("");
  std::thread reader([&] {
    for (int round = 0; round < 20; ++round) EXPECT_LE(census_.heaviest().rows.size(), kMostKinds);
  });
  EXPECT_EQ(server.hear(Hello{.suites = tls::Codes(kLargestOffer, kEcdsaAes128)}).kind, 0U);
  for (uint16_t code = 0; code < kMostKinds + 10; ++code)
    server.hear(Hello{.suites = {0x4000, code}, .groups = {}});
  reader.join();
  const Document read = document();
  EXPECT_EQ(read.sightings.size(), kMostKinds);
  EXPECT_EQ(read.left_out, 11U);
}

TEST_F(Counting, AClientsBytesSurviveTheDocument) {
  Hello hello = curl();
  hello.protocols = std::string("\x05%41\0\xFF\x02h2", 9);
  server_with("").hear(hello);
  EXPECT_EQ(document().sightings.at(0).kind.offer, census_.heaviest().rows.at(0).kind->offer);
}

TEST_F(Counting, AWrongDocumentIsRefusedByTheMembersName) {
  server_with("").hear(curl());
  const auto good = nlohmann::json::parse(write_document(census_.heaviest(), {}));
  const std::tuple<const char*, nlohmann::json, const char*> changes[] = {
      {"/version", 2, "version 2"},
      {"/handshakes", 0, "`handshakes`"},
      {"/clients/0/handshakes", -1, "`handshakes`"},
      {"/clients/0/suite", "TLS_NULL", "`suite`"},
      {"/clients/0/suite", nullptr, "`failure`"},
      {"/clients/0/offer/suites/0", "10000", "`suites`"},
      {"/clients/0/offer", 1, "lacks `versions`"},
      {"/clients/0/rules/keys/0/0", "DSA", "`keys`"}};
  for (const auto& [pointer, value, words] : changes) {
    auto changed = good;
    changed[nlohmann::json::json_pointer(pointer)] = value;
    const auto read = read_document(changed.dump());
    ASSERT_FALSE(read) << pointer;
    EXPECT_THAT(read.error(), testing::HasSubstr(words));
  }
  EXPECT_TRUE(read_document("\xEF\xBB\xBF" + good.dump(2) + "\r\n"));
  EXPECT_FALSE(read_document(std::string(100'000, '[')));
}

}  // namespace
}  // namespace twostep::census
