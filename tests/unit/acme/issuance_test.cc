#include "acme/protocol/issuance.h"

#include <gmock/gmock.h>

#include "acme/protocol/renewal_query.h"
#include "tls/cert/test_key.h"

// What Pebble never does. The end-to-end tests have the ordinary course.
namespace twostep::acme {
namespace {

using testing::HasSubstr;

constexpr const char* kDirectory = R"({"newNonce":"https://ca/nonce","newAccount":"https://ca/account",
    "newOrder":"https://ca/new","renewalInfo":"https://ca/ari"})";

class Ordering : public testing::Test {
 protected:
  /// Goes as far as the first signed request.
  void begin(std::optional<OpenOrder> order = {}, std::string replaces = "") {
    issuance_.emplace(settings_, key_,
                      Issuance::Wish{{{"a.test"}}, {ChallengeType::kTlsAlpn}, std::move(replaces)},
                      Account{"https://ca/me"}, std::move(order));
    step_ = issuance_->start(now_);
    answer({.status = 200, .body = kDirectory});
  }
  void resume() { begin({{"https://ca/order", site_key_.pem(), now_}}); }

  void answer(Reply reply) {
    reply.replay_nonce = "n";
    step_ = issuance_->on_reply(reply, now_);
  }
  void answer_problem(int status, std::string_view type, std::string retry_after = "") {
    answer({.status = status,
            .body = fmt::format(R"({{"type":"urn:ietf:params:acme:error:{}","detail":"words"}})", type),
            .retry_after = std::move(retry_after)});
  }
  void answer_order(std::string_view status, std::string retry_after = "") {
    answer({.status = 200,
            .body = fmt::format(R"({{"status":"{}","authorizations":["https://ca/authz"],
                "finalize":"https://ca/finalize","certificate":"https://ca/cert"}})",
                                status),
            .location = "https://ca/order",
            .retry_after = std::move(retry_after)});
  }
  void answer_authorization(std::string_view status, std::string_view challenge,
                            std::string_view challenge_status, std::string_view name = "a.test") {
    answer({.status = 200,
            .body = fmt::format(R"({{"status":"{}","identifier":{{"value":"{}"}},"challenges":[
                {{"type":"{}","status":"{}","url":"https://ca/challenge","token":"t"}}]}})",
                                status, name, challenge, challenge_status)});
  }

  const Issuance::Send& sent() const { return std::get<Issuance::Send>(step_); }
  const std::string& url() const { return sent().request.url; }
  const Failure& failure() const { return std::get<Failure>(step_); }

  config::Acme settings_{.directory = "https://ca/dir"};
  const AccountKey key_{parse_p256_key(make_p256_key())};
  const tls::TestKey site_key_;
  Date now_ = tls::to_date(WallClock::now());
  std::optional<Issuance> issuance_;
  Issuance::Step step_;
};

TEST_F(Ordering, BadNoncesAreRetriedButNotForEver) {
  begin();
  int tries = 0;
  for (; std::holds_alternative<Issuance::Send>(step_); ++tries) {
    ASSERT_EQ(url(), "https://ca/new");
    answer_problem(400, "badNonce");
  }
  EXPECT_EQ(tries, 25);
  EXPECT_EQ(failure().kind, Failure::Kind::kOutage);
}

TEST_F(Ordering, PollingHeedsRetryAfterAndLeavesASlowOrderOpen) {
  resume();
  answer_order("processing", "7");
  EXPECT_EQ(sent().delay, std::chrono::seconds(7));
  answer_order("processing", "3600");
  EXPECT_EQ(failure().retry_after, now_ + std::chrono::hours(1));
  EXPECT_TRUE(issuance_->order());
}

TEST_F(Ordering, AnOrderThatNeverMovesEndsTheAttempt) {
  for (const char* status : {"pending", "ready", "processing"}) {
    resume();
    for (int requests = 0; std::holds_alternative<Issuance::Send>(step_); ++requests) {
      ASSERT_LT(requests, 100) << status;
      now_ += std::chrono::ceil<std::chrono::seconds>(sent().delay);
      url() == "https://ca/authz" ? answer_authorization("valid", "http-01", "valid") : answer_order(status);
    }
  }
}

TEST_F(Ordering, AnOldOrderThatExpiredOrVanishedIsReplacedOnce) {
  resume();
  answer_order("invalid");
  answer_authorization("expired", "tls-alpn-01", "pending");
  EXPECT_EQ(url(), "https://ca/new");

  resume();
  answer({.status = 404});
  EXPECT_EQ(url(), "https://ca/new");
  answer_order("pending");
  answer_problem(404, "malformed");
  EXPECT_EQ(failure().error, "words");
  EXPECT_FALSE(issuance_->order());
}

TEST_F(Ordering, AnOrderOutlastsOutagesAndRateLimits) {
  for (const int status : {429, 500, 503}) {
    resume();
    answer_order("ready");
    answer_problem(status, status == 429 ? "rateLimited" : "serverInternal");
    EXPECT_TRUE(issuance_->order()) << status;
    EXPECT_EQ(failure().retry_after.has_value(), status == 429);
    EXPECT_EQ(failure().concerns_all_names, status == 503);
  }
}

TEST_F(Ordering, AChallengeUnderWayGetsItsProofButNoSecondAnswer) {
  resume();
  answer_order("pending");
  answer_authorization("pending", "http-01", "processing");
  EXPECT_EQ(url(), "https://ca/authz");
  EXPECT_EQ(sent().proof.value().contents, "t." + key_.thumbprint());
}

TEST_F(Ordering, AChallengeCanFailWhileItsAuthorizationStaysPending) {
  const auto answer_with_error = [&](std::string_view status, std::string retry_after = "") {
    answer({.status = 200,
            .body = fmt::format(R"({{"status":"pending","challenges":[{{"type":"tls-alpn-01","status":"{}",
                "url":"https://ca/challenge","token":"t","error":{{"detail":"no route"}}}}]}})",
                                status),
            .retry_after = std::move(retry_after)});
  };
  for (const std::string_view status : {"pending", "invalid", "processing"}) {
    resume();
    answer_order("pending");
    answer_authorization("pending", "tls-alpn-01", "pending");
    answer({.status = 200});
    answer_with_error(status);
    if (status == "processing") {
      EXPECT_EQ(url(), "https://ca/authz");
      answer_with_error(status, "86400");
    }
    EXPECT_EQ(failure().kind, Failure::Kind::kValidation) << status;
    EXPECT_EQ(failure().error, "tls-alpn-01: no route");
    EXPECT_FALSE(issuance_->order());
  }
}

TEST_F(Ordering, NoProofIsMadeForAnotherNameOrAChallengeThatCannotBeAnswered) {
  begin();
  answer_order("pending");
  answer_authorization("pending", "tls-alpn-01", "pending", "other.test");
  EXPECT_THAT(failure().error, HasSubstr("another name"));

  begin();
  answer_order("pending");
  answer_authorization("pending", "http-01", "pending");
  EXPECT_THAT(failure().cause, HasSubstr("mode: redirect"));
}

TEST_F(Ordering, ARefusedReplacementIsOrderedPlainlyUnlessItWasRateLimited) {
  begin({}, "old.id");
  const size_t with_replaces = sent().request.body.size();
  answer_problem(409, "alreadyReplaced");
  EXPECT_EQ(url(), "https://ca/new");
  EXPECT_LT(sent().request.body.size(), with_replaces);

  begin({}, "old.id");
  answer_problem(429, "rateLimited", "60");
  EXPECT_EQ(failure().retry_after, now_ + std::chrono::minutes(1));
}

TEST_F(Ordering, OnlyACurrentCertificateForOurKeyAndNameIsTaken) {
  const tls::TestKey ca;
  const auto download = [&](std::string chain) {
    resume();
    answer_order("valid");
    answer({.status = 200, .body = std::move(chain)});
  };
  download(site_key_.certificate({.names = {"b.test"}}, ca));
  EXPECT_THAT(failure().error, HasSubstr("not for a.test"));
  download(site_key_.certificate({.names = {"a.test"}, .lifetime = std::chrono::seconds(1)}, ca));
  EXPECT_THAT(failure().error, HasSubstr("expired"));
  download(ca.certificate({.names = {"a.test"}}, ca) + ca.pem());
  EXPECT_THAT(failure().error, HasSubstr("not for our key"));
  download(site_key_.certificate({.names = {"a.test"}}, ca));
  EXPECT_TRUE(tls::Credential::from_pem(std::get<Issuance::Issued>(step_).pem));
}

TEST_F(Ordering, EarlierAdviceStandsWhenTheAuthorityGivesNone) {
  const Advice earlier{.window = {{now_, now_}}};
  RenewalQuery query("a.b", earlier);
  EXPECT_EQ(std::get<Request>(query.on_reply(Reply{200, kDirectory}, now_)).url, "https://ca/ari/a.b");
  EXPECT_EQ(std::get<Advice>(query.on_reply(Reply{500}, now_)),
            (Advice{earlier.window, now_, now_ + std::chrono::hours(1)}));
}

}  // namespace
}  // namespace twostep::acme
