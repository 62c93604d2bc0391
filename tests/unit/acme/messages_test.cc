#include "acme/protocol/messages.h"

#include <gmock/gmock.h>

#include "acme/subject.h"

namespace twostep::acme {
namespace {

using namespace std::chrono_literals;

constexpr Date kNewYear = std::chrono::sys_days(2030y / 1 / 1);

TEST(Messages, RetryAfterIsSecondsOrADateWithinAWeek) {
  EXPECT_EQ(parse_retry_after("120", kNewYear), kNewYear + 2min);
  EXPECT_EQ(parse_retry_after("Tue, 01 Jan 2030 03:00:00 GMT", kNewYear), kNewYear + 3h);
  EXPECT_EQ(parse_retry_after("Sun, 06 Nov 1994 08:49:37 GMT", kNewYear), kNewYear);
  EXPECT_EQ(parse_retry_after("4000000000", kNewYear), kNewYear + 7 * 24h);
  for (const char* other : {"", "-1", "soon"}) EXPECT_EQ(parse_retry_after(other, kNewYear), std::nullopt);
}

TEST(Messages, AWindowMayHaveFractionsAndZones) {
  const auto parse = [](std::string_view start, std::string_view end) {
    return RenewalWindow::parse(
        fmt::format(R"({{"suggestedWindow":{{"start":"{}","end":"{}"}}}})", start, end));
  };
  EXPECT_EQ(parse("2030-01-01T00:00:00.25Z", "2030-01-01T03:30:00+01:30"),
            (RenewalWindow{kNewYear, kNewYear + 2h}));
  EXPECT_FALSE(parse("2030-01-02T00:00:00Z", "2030-01-01T00:00:00Z"));
  EXPECT_FALSE(parse("2030-01-01T00:00:00", "2030-01-02T00:00:00Z"));
  EXPECT_FALSE(parse("2030-01-01", "2030-01-02"));
}

TEST(Messages, AProblemKeepsTheAuthoritysWordsUpToABound) {
  const Problem compound =
      Problem::of({.status = 403, .body = R"({"type":"urn:ietf:params:acme:error:compound",
      "detail":"two faults","subproblems":[{"detail":"one"},{"detail":"another"}]})"});
  EXPECT_EQ(compound.type, "compound");
  EXPECT_EQ(compound.words, "two faults; one; another");
  EXPECT_EQ(Problem::of({.status = 502, .body = "<html>"}).words, "HTTP status 502");
  EXPECT_EQ(Problem::of({.body = R"({"detail":")" + std::string(5000, 'x') + "\"}"}).words.size(), 1000U);
}

TEST(Messages, NoAddressLeavesHttpsAndNoTokenItsFolder) {
  EXPECT_FALSE(
      Directory::parse(R"({"newNonce":"http://a/n","newAccount":"https://a/a","newOrder":"https://a/o"})"));
  EXPECT_FALSE(Order::parse(R"({"status":"pending","authorizations":["http://a/z"]})"));
  EXPECT_FALSE(Order::parse(R"({"status":"valid"})"));
  EXPECT_FALSE(is_https_url("https://a/\xff"));
  const auto authorization =
      Authorization::parse(R"({"status":"pending","identifier":{"value":"0:0::1"},"challenges":[
      {"type":"http-01","url":"https://a/1","token":"../account.pem"},{"type":"dns-01","url":"https://a/2","token":"t"},
      {"type":"tls-alpn-01","url":"https://a/3","token":"t"}]})");
  EXPECT_EQ(authorization.value().name, "::1");
  EXPECT_THAT(authorization->challenges,
              testing::ElementsAre(testing::Field(&Challenge::url, "https://a/3")));
}

TEST(Messages, DeepNestingIsJustAnotherBadReply) {
  const std::string nested = std::string(100'000, '[') + std::string(100'000, ']');
  EXPECT_FALSE(Order::parse(R"({"authorizations":)" + nested + R"(,"a":1,"b":2})"));
}

TEST(Subjects, EachHostHasItsOwnAndAddressesShareOne) {
  const std::vector<std::string> names = {"b.test", "::1", "a.test", "127.0.0.1"};
  EXPECT_EQ(Subject::from_names(names),
            (std::vector<Subject>{{{"b.test"}}, {{"a.test"}}, {{"127.0.0.1", "::1"}}}));
}

TEST(Subjects, FileNamesAreShortSafeAndDistinct) {
  EXPECT_EQ(file_stem("a-1.example.test"), "a-1.example.test");
  EXPECT_THAT(file_stem("../a/b"), testing::MatchesRegex(R"(\.\._a_b_[0-9a-f]{16})"));
  EXPECT_NE(file_stem("a:b"), file_stem("a/b"));
  const std::string longest(252, 'a');
  EXPECT_NE(file_stem(longest + 'a'), file_stem(longest + 'b'));
  EXPECT_LT(file_stem(longest).size(), 240U);
}

TEST(Subjects, AnAddressIsValidatedUnderItsReverseName) {
  EXPECT_EQ(validation_name("192.0.2.1"), "1.2.0.192.in-addr.arpa");
  EXPECT_EQ(validation_name("2001:db8::a1"),
            "1.a.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.8.b.d.0.1.0.0.2.ip6.arpa");
}

}  // namespace
}  // namespace twostep::acme
