#include "tls/ticket/keys.h"

#include <sys/time.h>

#include <fmt/format.h>

#include "tls/cert/support.h"

namespace twostep::tls::cert_test {
namespace {

using namespace std::chrono_literals;

constexpr WallTime kRotation(6h * 80'000);  // The first instant of a period.
constexpr std::string_view kSession = "a session";

TicketKeys fleet_member(const TicketSecrets& secrets) {
  return {TicketOptions{.secret_file = "unread"}, secrets};
}
std::vector<uint8_t> seal(TicketKeys& keys, WallTime now) {
  return keys.seal(as_bytes(kSession), now).value();
}

bool opens(const TicketKeys& keys, Bytes ticket, WallTime now) {
  const auto session = keys.open(ticket, now);
  return session && as_text(*session) == kSession;
}

TEST(TicketKeys, ATicketOpensForItsWholeLifetimeAndAtMostOneRotationMore) {
  TicketKeys random({}, std::nullopt);
  TicketKeys fleet = fleet_member({TicketSecret::random()});
  for (TicketKeys* keys : {&random, &fleet}) {
    for (const WallTime issued : {kRotation, kRotation + 6h - 1s}) {
      const auto ticket = seal(*keys, issued);
      EXPECT_TRUE(opens(*keys, ticket, issued + keys->lifetime()));
      EXPECT_FALSE(opens(*keys, ticket, kRotation + 18h));
    }
  }
}

TEST(TicketKeys, RandomKeysAreForgottenOnceNoTicketNeedsThem) {
  TicketKeys keys({}, std::nullopt);
  const auto ticket = seal(keys, kRotation);
  keys.refresh(kRotation + 18h - 1s);
  EXPECT_TRUE(opens(keys, ticket, kRotation));
  keys.refresh(kRotation + 18h);
  EXPECT_FALSE(opens(keys, ticket, kRotation));
}

TEST(TicketKeys, AMachineThatHasNotRotatedYetOpensTheNextPeriod) {
  const TicketSecrets secrets{TicketSecret::random()};
  TicketKeys ahead = fleet_member(secrets);
  const auto ticket = seal(ahead, kRotation);
  EXPECT_TRUE(opens(fleet_member(secrets), ticket, kRotation - TicketKeys::kClockSkew));
  EXPECT_FALSE(opens(fleet_member(secrets), ticket, kRotation - TicketKeys::kClockSkew - 1s));
  EXPECT_FALSE(opens(fleet_member({TicketSecret::random()}), ticket, kRotation));
}

TEST(TicketKeys, RefusesAnyChangedOrShortenedTicket) {
  TicketKeys keys = fleet_member({TicketSecret::random()});
  const auto ticket = seal(keys, kRotation);
  EXPECT_NE(ticket, seal(keys, kRotation));
  for (size_t i = 0; i < ticket.size(); ++i) {
    auto changed = ticket;
    changed[i] ^= 1;
    EXPECT_FALSE(keys.open(changed, kRotation + 6h)) << i;
    EXPECT_FALSE(keys.open(Bytes(ticket).first(i), kRotation)) << i;
  }
}

// During an upgrade a fleet runs two versions, so the format cannot change unnoticed.
TEST(TicketKeys, OpensATicketFromTheFirstRelease) {
  const std::vector<uint8_t> ticket = {0x00, 0x00, 0x00, 0x00, 0x00, 0x01, 0x38, 0x80, 0x00, 0x01, 0x02, 0x03,
                                       0x04, 0x05, 0x06, 0x07, 0x08, 0x09, 0x0a, 0x0b, 0x0c, 0x0d, 0x0e, 0x0f,
                                       0x10, 0x11, 0x12, 0x13, 0x14, 0x15, 0x16, 0x17, 0xac, 0x71, 0x51, 0x42,
                                       0x57, 0xb3, 0xc5, 0x30, 0x55, 0x58, 0xb1, 0x7d, 0xec, 0x42, 0xc5, 0x15,
                                       0x37, 0x99, 0xfb, 0x63, 0x2f, 0x36, 0xb1, 0x69, 0x11};
  EXPECT_TRUE(opens(fleet_member({TicketSecret{}}), ticket, kRotation));
}

bssl::UniquePtr<SSL_SESSION> latest_session;

void clock_a_minute_ahead(const SSL* /*ssl*/, timeval* now) {
  gettimeofday(now, nullptr);
  now->tv_sec += 60;
}

TEST(TicketKeys, ASessionFromAMachineWithAFasterClockResumes) {
  const CredentialPtr credential = site({});
  TicketKeys keys = fleet_member({TicketSecret::random()});
  const auto ahead = new_context();
  const auto behind = new_context();
  keys.install(ahead.get());
  keys.install(behind.get());
  SSL_CTX_set_current_time_cb(ahead.get(), clock_a_minute_ahead);

  for (const uint16_t version : {uint16_t{TLS1_2_VERSION}, uint16_t{TLS1_3_VERSION}}) {
    const auto client = new_context();
    SSL_CTX_set_max_proto_version(client.get(), version);
    SSL_CTX_set_session_cache_mode(client.get(), SSL_SESS_CACHE_CLIENT);
    SSL_CTX_sess_set_new_cb(client.get(), [](SSL*, SSL_SESSION* session) {
      latest_session.reset(session);
      return 1;
    });
    ASSERT_TRUE(Pair(client.get(), ahead.get(), *credential).connect());

    const Pair second(client.get(), behind.get(), *credential);
    SSL_set_session(second.client.get(), latest_session.get());
    ASSERT_TRUE(second.connect());
    EXPECT_TRUE(SSL_session_reused(second.server.get())) << version;
  }
}

TEST(TicketSecrets, SurviveEditorsAndSecretStores) {
  const std::string a(64, 'a');
  const std::string b(64, 'b');
  const std::string clean = fmt::format("twostep-ticket-secret 1\ncurrent {}\nnext {}\n", a, b);
  std::string utf16 = "\xFF\xFE";
  for (const char c : clean) utf16 += {c, '\0'};
  for (const std::string& text : {
           clean,
           utf16,
           fmt::format("\xEF\xBB\xBFtwostep-ticket-secret 1\r\ncurrent {}\r\nnext {}\r\n\r\n", a, b),
           fmt::format("# Ours\n  twostep-ticket-secret 1\n  next {1} # May\n\tcurrent {0}", a,
                       std::string(64, 'B')),
           fmt::format("twostep-ticket-secret 1 current {} next {}", a, b),
       }) {
    EXPECT_EQ(TicketSecrets::parse(text).value().to_text(), clean) << text;
  }
}

TEST(TicketSecrets, ErrorsNameTheCauseAndNeverTheSecret) {
  const std::string hex(64, 'c');
  const std::string head = "twostep-ticket-secret 1\n";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "not a ticket secret file"},
      {hex, "not a ticket secret file"},
      {"dHdvc3RlcC10aWNrZXQtc2VjcmV0IDEK", "base64"},
      {"twostep-ticket-secret 2\ncurrent " + hex, "newer format"},
      {head + hex, "must follow"},
      {head + "current", "not 64 hex digits"},
      {head + "current " + hex.substr(1), "not 64 hex digits"},
      {head + "current -" + hex.substr(1), "not 64 hex digits"},
      {head + "next " + hex, "no current secret"},
      {head + "current " + hex + "\ncurrent " + hex, "two current"},
  };
  for (const auto& [text, cause] : cases) {
    const Result<TicketSecrets> parsed = TicketSecrets::parse(text);
    ASSERT_FALSE(parsed) << text;
    EXPECT_NE(parsed.error().find(cause), std::string::npos) << parsed.error();
    EXPECT_EQ(parsed.error().find("cccc"), std::string::npos);
  }
}

}  // namespace
}  // namespace twostep::tls::cert_test
