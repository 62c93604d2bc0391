#include "tls/policy/selection.h"

#include <fstream>
#include <random>
#include <set>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "tls/policy/hello.h"
#include "tls/server/captured_hello.h"
#include "tls/server/explanation.h"
#include "tls/server/fixture.h"
#include "tls/server/handshake.h"

namespace twostep::tls {
namespace {

using namespace fixture;
using enum Version;

using Outcome = std::tuple<uint16_t, std::string_view, std::string_view>;

Outcome choose(Version version, const Codes& offered, std::string_view list = "", ServerTraits server = {}) {
  const Choice choice = choose_suite(list.empty() ? CipherList::defaults(version) : ciphers(list, version),
                                     version, offered, server);
  return {choice.suite != nullptr ? choice.suite->id : 0, name(choice.leaning), name(choice.reason)};
}

TEST(ChooseSuite, CurlGetsAesAlthoughItListsChaChaBeforeAes128) {
  EXPECT_EQ(choose(kTls13, {kAes256, kChaCha, kAes128}), Outcome(kAes128, "aes", "client_prefers_aes"));
  EXPECT_EQ(choose(kTls12, {kEcdsaAes256, kEcdsaChaCha, kEcdsaAes128}),
            Outcome(kEcdsaAes128, "aes", "client_prefers_aes"));
}

TEST(ChooseSuite, TheLeaningComesFromTheFirstAeadOfTheVersion) {
  EXPECT_EQ(choose(kTls13, {kGrease, kEcdsaAes128, kChaCha, kAes128}),
            Outcome(kChaCha, "chacha", "client_prefers_chacha"));
  EXPECT_EQ(choose(kTls12, {kAes128, kEcdsaCbc, kDheChaCha, kEcdsaAes128, kEcdsaChaCha}),
            Outcome(kEcdsaChaCha, "chacha", "client_prefers_chacha"));
  EXPECT_EQ(choose(kTls12, {kEcdsaCbc}, "ECDSA"), Outcome(kEcdsaCbc, "none", "server_order"));
}

TEST(ChooseSuite, TheFirstGroupWithAUsableSuiteWins) {
  EXPECT_EQ(choose(kTls13, {kChaCha, kAes128, kAes256}, "AES256:CHACHA20"),
            Outcome(kAes256, "chacha", "server_order"));
  EXPECT_EQ(choose(kTls13, {kAes256, kChaCha}), Outcome(kChaCha, "aes", "server_order"));
  EXPECT_EQ(choose(kTls13, {kAes256}), Outcome(kAes256, "aes", "server_order"));
  EXPECT_EQ(choose(kTls13, {kAes256, kAes128}, "CHACHA20"), Outcome(0, "aes", "no_shared_cipher"));
}

TEST(ChooseSuite, EcdsaComesBeforeRsaWithinTheFamily) {
  EXPECT_EQ(std::get<0>(choose(kTls12, {kRsaAes128, kEcdsaChaCha, kEcdsaAes128})), kEcdsaAes128);
  EXPECT_EQ(std::get<0>(choose(kTls12, {kRsaChaCha, kEcdsaAes128})), kRsaChaCha);
  EXPECT_EQ(std::get<0>(choose(kTls12, {kEcdsaAes128, kRsaAes128}, "", {.ecdhe_ecdsa = false})), kRsaAes128);
}

TEST(ChooseSuite, AClientWithOnlyTheDraftOfChaChaGetsAes) {
  EXPECT_EQ(choose(kTls12, {kDraftChaCha, kEcdsaAes128}),
            Outcome(kEcdsaAes128, "chacha", "client_lacks_chacha"));
  EXPECT_EQ(choose(kTls12, {kDraftChaCha, kEcdsaAes128, kEcdsaChaCha}),
            Outcome(kEcdsaChaCha, "chacha", "client_prefers_chacha"));
}

TEST(ChooseSuite, AServerWithoutAesPicksChaChaWithinTheGroup) {
  const ServerTraits server = {.has_aes_instructions = false};
  EXPECT_EQ(choose(kTls13, {kAes128, kChaCha}, "", server), Outcome(kChaCha, "aes", "server_lacks_aes"));
  EXPECT_EQ(choose(kTls13, {kAes128, kChaCha}, "AES128:CHACHA20", server),
            Outcome(kAes128, "aes", "server_order"));
}

Explanation explained(const ServerContext& context, std::string_view records) {
  return explain_hello(context, as_bytes(records), WallClock::now()).value();
}

/// The kind of certificate that `hello` is served, or why it is refused.
std::string served(const ServerContext& context, const Hello& hello) {
  const Explanation explanation = explained(context, hello.records());
  return explanation.failure ? std::string(name(*explanation.failure))
                             : explanation.session.credential->key_name();
}

TEST(ChooseCertificate, EcdsaGoesToEveryClientThatCanVerifyIt) {
  const auto both = serve(options_with({rsa(), ecdsa()}));
  EXPECT_EQ(served(*both, {}), "ECDSA P-256");
  EXPECT_EQ(served(*both, {.signatures = {0x0804, 0x0503}}), "ECDSA P-256");
  EXPECT_EQ(served(*both, {.suites = {kRsaAes128}}), "RSA 2048");
  EXPECT_EQ(served(*both, {.groups = {29, 24}}), "RSA 2048");
  EXPECT_EQ(served(*both, {.signatures = {0x0401, 0x0203}}), "RSA 2048");
  EXPECT_EQ(served(*both, {.version = kTls13, .suites = {kAes128}, .groups = {29}}), "ECDSA P-256");
  EXPECT_EQ(served(*both, {.version = kTls13, .suites = {kAes128}, .signatures = {0x0503, 0x0804}}),
            "RSA 2048");
}

TEST(ChooseCertificate, ARefusalNamesWhatIsMissing) {
  const auto context = serve(options_with({rsa()}));
  EXPECT_EQ(served(*context, {.suites = {kEcdsaAes128}}), "no_shared_cipher");
  EXPECT_EQ(served(*context, {.suites = {kStaticRsaAes128}}), "no_shared_cipher");
  EXPECT_EQ(served(*context, {.groups = {25}}), "no_shared_key_exchange");
  EXPECT_EQ(served(*context, {.groups = {0x11EC}}), "no_shared_key_exchange");
  EXPECT_EQ(served(*context, {.signatures = {0x0201}}), "no_shared_signature");
  EXPECT_EQ(served(*context, {.version = kTls13, .suites = {kAes128}, .signatures = {0x0401}}),
            "no_shared_signature");
}

TEST(ChooseCertificate, StaticRsaNeedsNeitherGroupNorSignature) {
  ServerOptions options = options_with({ecdsa(), rsa()});
  options.policy.ciphers = ciphers("ALL");
  EXPECT_EQ(served(*serve(options),
                   {.suites = {kEcdsaAes128, kStaticRsaAes128}, .groups = {25}, .signatures = {0x0201}}),
            "RSA 2048");
}

TEST(Hellos, MayBeSplitOverRecordsAndFillTheLimit) {
  const auto context = serve();
  Hello hello = {.version = kTls13, .suites = {kGrease, kAes256, kChaCha, kAes128}};
  hello.padding = kMaxHelloBytes - (hello.message().size() - 4);
  for (const size_t size : {size_t{3}, size_t{1000}, kMaxRecordPlaintext}) {
    EXPECT_EQ(explained(*context, hello.records(size)).session.choice.suite, find_suite(kAes128)) << size;
  }
  ++hello.padding;
  EXPECT_EQ(explained(*context, hello.records(100).substr(0, 105)).failure, Failure::kMessageTooLarge);
}

TEST(ChooseSuite, AnOperatorsRuleActsOnlyInsideTheWinningGroup) {
  const auto ruled = [](const Codes& offered, std::string_view list, ServerTraits server = {}) {
    const Choice choice =
        choose_suite(ciphers(list, kTls13), kTls13, offered, server, Ruling{0, Family::kChaCha});
    return Outcome(choice.suite->id, name(choice.leaning), name(choice.reason));
  };
  EXPECT_EQ(ruled({kAes128, kChaCha}, "[AES128|CHACHA20]"), Outcome(kChaCha, "chacha", "operator_rule"));
  EXPECT_EQ(ruled({kAes128, kChaCha}, "AES128:CHACHA20"), Outcome(kAes128, "chacha", "server_order"));
  EXPECT_EQ(ruled({kAes128}, "[AES128|CHACHA20]"), Outcome(kAes128, "chacha", "client_lacks_chacha"));
}

TEST(Wording, SaysWhatBecameOfTheClientsFavourite) {
  ServerOptions options = options_with();
  const auto detail = [&](const Codes& suites) {
    return explained(*serve(options), Hello{.version = kTls13, .suites = suites}.records()).detail;
  };
  EXPECT_THAT(detail({kAes256, kChaCha}),
              testing::EndsWith("ranks the client's favourite, TLS_AES_256_GCM_SHA384, lower"));
  EXPECT_THAT(detail({kChaCha, kAes128}), testing::EndsWith("has both families"));
  options.policy.ciphers_tls13 = ciphers("CHACHA20", kTls13);
  EXPECT_THAT(detail({kAes256, kChaCha}),
              testing::EndsWith("leaves out the client's favourite, TLS_AES_256_GCM_SHA384"));
}

TEST(Wording, ARemedyNamesEachChangeThatTheClientNeedsAndNoOther) {
  ServerOptions options = options_with();
  const auto remedy = [&](const Hello& hello) { return explained(*serve(options), hello.records()).remedy; };
  EXPECT_EQ(remedy({.suites = {kRsaAes128}}), "update the client, or add an RSA certificate");
  EXPECT_EQ(remedy({.groups = {25, 0x0100}, .signatures = {0x0804}}),
            "update the client, or add an RSA certificate and add P-521 to key_exchanges");
  EXPECT_EQ(remedy({.suites = {kDheChaCha}}), "update the client");
  options.policy.min_version = kTls13;
  EXPECT_EQ(remedy({}), "update the client, or set min_version to 1.2");
  EXPECT_EQ(
      remedy({.suites = {kEcdsaCbc}}),
      "update the client, or set min_version to 1.2 and add the weaker ECDHE-ECDSA-AES128-SHA to ciphers");
}

/// The suite in the ServerHello or HelloRetryRequest that answers `records`; 0 for any other answer.
uint16_t suite_on_the_wire(const ServerContext& context, std::string_view records) {
  metrics::Registry registry;
  ListenerMetrics metrics(registry, "test");
  ServerHandshake handshake(context, metrics, WallClock::now(), [] {});
  Buffer in;
  Buffer out;
  in.append(records);
  handshake.advance(in, out, WallClock::now());
  const Bytes answer = out.bytes();
  constexpr size_t kSessionId = 5 + 4 + 2 + 32;
  if (answer.size() <= kSessionId || answer[0] != 22) return 0;
  const Bytes suite = answer.subspan(kSessionId + 1 + answer[kSessionId]);
  return static_cast<uint16_t>(suite[0] << 8 | suite[1]);
}

TEST(Hellos, NeverGetASuiteOutsideThePolicyOrTheirOffer) {
  std::mt19937 random(1);
  Codes pool = {kGrease, kDraftChaCha, kDheChaCha, 0x000A, 0x1304};
  for (const Suite& suite : all_suites()) pool.push_back(suite.id);
  int answered = 0;
  for (int round = 0; round < 200; ++round) {
    Hello hello = {.version = round % 2 == 0 ? kTls12 : kTls13};
    ServerOptions options = options_with({ecdsa(), rsa()});
    CipherList& list = hello.version == kTls12 ? options.policy.ciphers : options.policy.ciphers_tls13;
    list.groups.clear();
    std::ranges::shuffle(pool, random);
    for (const uint16_t id : std::span(pool).first(10)) {
      const Suite* suite = find_suite(id);
      if (suite == nullptr || suite->version() != hello.version) continue;
      if (list.empty() || random() % 2 == 0) list.groups.emplace_back();
      list.groups.back().push_back(suite);
    }
    std::ranges::shuffle(pool, random);
    hello.suites.assign(pool.begin(), pool.begin() + 10);

    const auto is_offered = [&](const Suite* suite) {
      return std::ranges::count(hello.suites, suite->id) > 0;
    };
    const auto winner = std::ranges::find_if(
        list.groups, [&](const SuiteGroup& group) { return std::ranges::any_of(group, is_offered); });
    const Suite* suite = find_suite(suite_on_the_wire(*serve(options), hello.records()));
    ASSERT_EQ(suite != nullptr, winner != list.groups.end()) << list.to_string();
    if (suite == nullptr) continue;
    ++answered;
    EXPECT_TRUE(is_offered(suite) && std::ranges::count(*winner, suite) == 1)
        << suite->name << " from " << list.to_string();
  }
  EXPECT_GT(answered, 100);
}

TEST(Hellos, ThatAreDamagedGetThePolicysSuiteOrNone) {
  ServerOptions options = options_with();
  options.policy = {.min_version = kTls13, .ciphers_tls13 = ciphers("AES256", kTls13)};
  const auto context = serve(options);
  const std::string whole = Hello{.version = kTls13, .suites = {kAes128, kChaCha, kAes256}}.records();
  std::set<uint16_t> answers;
  for (size_t bit = 0; bit < 8 * whole.size(); ++bit) {
    std::string damaged = whole;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << (bit % 8)));
    answers.insert(suite_on_the_wire(*context, damaged));
  }
  EXPECT_EQ(answers, (std::set<uint16_t>{0, kAes256}));
}

TEST(Hellos, OfRealClientsGetTheirExpectedSuite) {
  std::ifstream file(TWOSTEP_SOURCE_DIR "/../shared/data/hellos.json");
  if (!file) GTEST_SKIP() << "../shared/data is absent";
  const auto context = serve();
  const auto hellos = nlohmann::json::parse(file);
  ASSERT_FALSE(hellos.empty());
  for (const auto& hello : hellos) {
    SCOPED_TRACE(hello["name"].get<std::string>());
    const std::string records = read_captured_hello(hello["hello_hex"].get<std::string>()).value();
    const int expected =
        hello["expect"].is_null() ? 0 : std::stoi(hello["expect"].get<std::string>(), nullptr, 16);
    EXPECT_EQ(suite_on_the_wire(*context, records), expected);
    const Session session = explained(*context, records).session;
    EXPECT_EQ(session.choice.suite, find_suite(static_cast<uint16_t>(expected)));
    EXPECT_EQ(session.leaning_name(), hello["leaning"].get<std::string>());
  }
}

TEST(CapturedHello, ReadsTheSameHoweverItWasSaved) {
  const std::string records =
      encode({0x1603, 0x0100, 0x0D01, 0x0000, 0x0903, 0x0361, 0x6263, 0x6420, 0x6566});
  for (const std::string& capture : std::vector<std::string>{
           records, records.substr(5), "160301000d010000090303616263642065 66\n",
           "\uFEFF16:03:01:00:0D:01:00:00:09\r\n03:03:61:62:63:64:20:65:66\r\n", "01000009030361626364206566",
           R"("\x16\x03\x01\x00\x0d\x01\x00\x00\x09\x03\x03\x61\x62\x63\x64\x20\x65\x66")",
           "{0x16, 0x3, 0x1, 0x0, 0xd, 0x1, 0x0, 0x0, 0x9, 0x3, 0x3, 0x61,0x62,0x63,0x64,0x20,0x65,0x66};"}) {
    EXPECT_EQ(read_captured_hello(capture), records) << capture;
  }
  // The text column of a dump's last line may pass for hex, but what follows a hello is never read.
  for (const char* dump :
       {"00000000: 1603 0100 0d01 0000 0903 0361 6263 6420  ...........abcd \n00000010: 6566    ef\n",
        "00000000  16 03 01 00 0d 01 00 00  09 03 03 61 62 63 64 20  |...........abcd |\n00000010  65 66  "
        "|ef|\n00000012\n",
        "0000 - 16 03 01 00 0d 01 00 00-09 03 03 61 62 63 64 20   ...........abcd \n0010 - 65 66   ef\n"}) {
    EXPECT_EQ(read_captured_hello(dump).value().substr(0, records.size()), records) << dump;
  }
}

TEST(CapturedHello, SaysWhatIsWrongWithTheRest) {
  for (const auto& [capture, cause] : {std::pair(" \n", "empty"),
                                       {"16030", "odd"},
                                       {"16 03 zz", "\"zz\" is not hex"},
                                       {"\xFF\xFE\x31", "UTF-16"},
                                       {"0000 16 03\n*\n0020 01", "-v"}}) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, read_captured_hello(capture).error());
  }
}

}  // namespace
}  // namespace twostep::tls
