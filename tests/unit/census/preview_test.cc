#include "census/preview.h"

#include <random>

#include <fmt/format.h>

#include "census/rig.h"

namespace twostep::census {
namespace {

class Previewing : public CensusRig {
 protected:
  Previewing() {
    const tls::PemPair pair = tls::make_self_signed({.names = {"rsa.test"}, .key_type = tls::KeyType::kRsa});
    folder_.write("rsa.pem", pair.cert + pair.key);
  }

  Preview preview_of(const std::string& tls) const {
    const Forecaster forecaster(listener_with(tls), WallClock::now());
    Preview preview;
    for (const Sighting& seen : document().sightings) preview.add(seen, forecaster);
    return preview;
  }

  /// Such as "refused 1, unchanged 2".
  std::string verdicts_under(const std::string& tls) const {
    const Preview preview = preview_of(tls);
    std::vector<std::string> counts;
    for (const Verdict verdict : kVerdicts) {
      if (const uint64_t count = preview.handshakes(verdict))
        counts.push_back(fmt::format("{} {}", name(verdict), count));
    }
    return fmt::format("{}", fmt::join(counts, ", "));
  }
};

TEST_F(Previewing, ANewConditionOnNamesOrAddressesIsUnknownOnlyWhereItMatters) {
  Server server = server_with("");
  server.hear(curl("a.test"));
  server.hear(curl());
  EXPECT_EQ(verdicts_under("leanings: [{leaning: chacha, networks: [10.0.0.0/8]}]"), "unknown 2");
  EXPECT_EQ(verdicts_under("leanings: [{leaning: aes, networks: [10.0.0.0/8]}]"), "unchanged 2");
  EXPECT_EQ(verdicts_under("leanings: [{leaning: chacha, networks: all}]"), "changed 2");
  EXPECT_EQ(verdicts_under("leanings: [{leaning: chacha, names: ['*.test']}]"), "unknown 1, unchanged 1");
  EXPECT_EQ(verdicts_under("hosts: [{names: [b.test], min_version: 1.3}]"), "unchanged 2");
}

TEST_F(Previewing, AnEntryThatTheServerHasLeavesNoDoubt) {
  Server server = server_with("hosts: [{names: [a.test, b.test], min_version: 1.2}]");
  server.hear(Hello{.name = "a.test"});
  server.hear(Hello{.name = "c.test"});
  EXPECT_EQ(verdicts_under("hosts: [{names: [b.test, a.test], min_version: 1.3}]"), "refused 1, unchanged 1");
  EXPECT_EQ(verdicts_under(
                "hosts: [{names: [d.test], min_version: 1.3}, {names: [a.test, b.test], min_version: 1.2}]"),
            "unknown 1, unchanged 1");
}

TEST_F(Previewing, AMoveToAcmeLocksOutClientsThatNeedRsa) {
  server_with("certificates: [{cert: rsa.pem}]").hear(Hello{.suites = {kRsaAes128}, .name = "rsa.test"});
  EXPECT_EQ(verdicts_under("certificates: [], acme: {names: [rsa.test], accept_terms: true, storage: acme}"),
            "refused 1");
  EXPECT_EQ(verdicts_under("certificates: [{cert: site.pem}, {cert: rsa.pem}]"), "unknown 1");
}

TEST_F(Previewing, EachHandshakeIsJudgedByTheCertificateThatItShowed) {
  const std::string optional = "client_auth: {ca: clients.pem, mode: optional}";
  const std::string required = "client_auth: {ca: clients.pem, mode: required}";
  Server server = server_with(optional);
  KindId kind = 0;
  for (int hello = 0; hello < 15; ++hello) kind = server.hear(curl()).kind;
  Table& table = *census_.table_of(0);
  table.count_certificate_refusal(kind, tls::Failure::kClientCertificateRevoked);
  for (int each = 0; each < 2; ++each) table.count_showing(kind, Showing::kGood);
  for (int each = 0; each < 4; ++each) table.count_showing(kind, Showing::kNone);
  EXPECT_EQ(verdicts_under(required), "refused 4, unknown 8, unchanged 2, still_refused 1");
  EXPECT_EQ(verdicts_under(optional), "unchanged 14, still_refused 1");
  EXPECT_EQ(verdicts_under(""), "admitted 1, unchanged 14");

  running_ = {std::make_shared<Forecaster>(listener_with(required), WallClock::now())};
  EXPECT_EQ(verdicts_under(required), "unchanged 10, still_refused 5");
}

TEST_F(Previewing, AKindIsComparedWithTheRunningConfigurationEvenBeforeItComesAgain) {
  const auto reload = [&](const std::string& tls) {
    running_ = {std::make_shared<Forecaster>(listener_with(tls), WallClock::now())};
  };
  server_with("").hear(Hello{});
  reload("min_version: 1.3");
  EXPECT_EQ(verdicts_under("min_version: 1.3"), "still_refused 1");
  server_with("min_version: 1.3").hear(Hello{});
  reload("");
  EXPECT_EQ(verdicts_under("min_version: 1.3"), "refused 2");
}

template <typename Items>
auto pick(std::mt19937& random, const Items& items) {
  return std::data(items)[random() % std::size(items)];
}

std::string random_settings(std::mt19937& random) {
  using Texts = std::initializer_list<const char*>;
  std::string settings;
  for (const Texts& choices : std::initializer_list<Texts>{
           {"certificates: [{cert: site.pem}],", "certificates: [{cert: rsa.pem}],",
            "certificates: [{cert: site.pem}, {cert: rsa.pem}],"},
           {"", "", "min_version: 1.3,", "ciphers: ALL,", "ciphers: 'ECDHE+CHACHA20',"},
           {"", "ciphers_tls13: 'AES256:CHACHA20',", "key_exchanges: [P-384],"},
           {"", "hosts: [{names: ['*.test'], min_version: 1.3}],",
            "hosts: [{names: ['*.test'], ciphers: ECDHE}],",
            "hosts: [{names: ['*.test'], ciphers: ECDHE}, {names: [a.test], ciphers_tls13: AES256}],"},
           {"", "leanings: [{leaning: chacha, networks: [10.0.0.0/8]}]",
            "leanings: [{leaning: aes, networks: [10.0.0.0/8]}]",
            "leanings: [{leaning: aes, names: [a.test]}, {leaning: chacha, networks: [10.0.0.0/8]}]"}}) {
    settings += pick(random, choices);
  }
  return settings;
}

Hello random_hello(std::mt19937& random) {
  const auto some_of = [&](tls::Codes codes) {
    std::ranges::shuffle(codes, random);
    codes.resize(1 + random() % codes.size());
    return codes;
  };
  return {.version = pick(random, std::array{tls::Version::kTls12, tls::Version::kTls13}),
          .suites = some_of({kAes128, kAes256, kChaCha, kEcdsaAes128, kEcdsaChaCha, kEcdsaCbc, kRsaAes128,
                             kRsaChaCha, kStaticRsaAes128}),
          .groups = some_of({29, 23, 24, 25}),
          .signatures = some_of({0x0403, 0x0503, 0x0804, 0x0401}),
          .name = pick(random, std::array{"", "a.test", "rsa.test", "example.test", "elsewhere.example"}),
          .protocols = pick(random, std::array{"", "", "\x02h2", "\x02h2\x08http/1.1"})};
}

TEST_F(Previewing, WhatAServerDoesIsAlwaysAmongTheProspects) {
  std::mt19937 random(1);
  int certain = 0;
  for (int round = 0; round < 40; ++round) {
    const std::string old_settings = random_settings(random);
    const std::string new_settings = round % 8 == 0 ? old_settings : random_settings(random);
    SCOPED_TRACE(fmt::format("from {} to {}", old_settings, new_settings));
    Census census;
    Server running(listener_with(old_settings), census.table_of(0));
    Server proposed = server_with(new_settings);
    std::multimap<KindId, tls::Selection> truths;
    for (int client = 0; client < 25; ++client) {
      const Hello hello = random_hello(random);
      const char* address = pick(random, std::array{"10.0.0.1", "192.0.2.1"});
      truths.emplace(running.hear(hello, address).kind, proposed.hear(hello, address).selection);
    }

    const Forecaster forecaster(listener_with(new_settings), WallClock::now());
    const Tally tally = census.heaviest();
    const Document read = read_document(write_document(tally, {})).value();
    for (const auto& [kind, truth] : truths) {
      const auto row = std::ranges::find(tally.rows, kind, &Row::id);
      const Sighting& seen = read.sightings.at(row - tally.rows.begin());
      const std::vector<Prospect> prospects = forecaster.prospects(seen.kind, seen.edition);
      const auto is_true = [&real = truth](const Prospect& prospect) {
        return prospect.selection.choice.suite == real.choice.suite &&
               prospect.selection.refusal == real.refusal;
      };
      EXPECT_TRUE(std::ranges::any_of(prospects, is_true)) << describe(row->kind->offer);
      EXPECT_TRUE(prospects.size() == 1 || new_settings != old_settings);
      certain += prospects.size() == 1 ? 1 : 0;
    }
  }
  EXPECT_GT(certain, 500);
}

}  // namespace
}  // namespace twostep::census
