#include "request/rig.h"

namespace twostep::request {
namespace {

class Steps : public Rig {
 protected:
  config::Route& route() {
    listener().routes = {{.path_prefix = "/a", .upstream = 0}};
    return listener().routes[0];
  }

  /// The status of twostep's own answer; zero if the request went on.
  int refusal_of(http::Request request) {
    start(std::move(request));
    EXPECT_EQ(responder_ == nullptr, client_->status() != 0);
    return client_->status();
  }
};

TEST_F(Steps, AddressRulesJudgeTheClientThatATrustedProxyNames) {
  route().allow = {Network::parse("203.0.113.0/24").value()};
  http::Request relayed = get("/a");
  relayed.headers.add("X-Forwarded-For", "203.0.113.9");
  EXPECT_EQ(refusal_of(relayed), 403);
  config_->trusted_proxies = {Network::parse("192.0.2.1").value()};
  EXPECT_EQ(refusal_of(relayed), 0);
  EXPECT_EQ(refusal_of(get("/A")), 403);
}

TEST_F(Steps, TheBodyLimitHoldsWithALengthAndWithout) {
  route().max_body = 3;
  http::Request sized = upload("/a");
  sized.content_length = 4;
  EXPECT_EQ(refusal_of(sized), 413);
  EXPECT_EQ(refusal_of(upload("/a")), 0);
  send_body("abc");
  send_body("d");
  EXPECT_EQ(client_->status(), 413);
  EXPECT_EQ(responder_->body, "abc");
}

TEST_F(Steps, ForwardingReplacesWhatTheClientClaims) {
  http::Request request = get();
  request.method = "OPTIONS";
  request.version = http::Version::kHttp2;
  request.headers.add("X_Forwarded_For", "forged");
  request.headers.add("Max-Forwards", "1");
  start(request);
  const http::Headers& sent = responder_->request.headers;
  EXPECT_FALSE(sent.find("x_forwarded_for"));
  EXPECT_EQ(sent.join("x-forwarded-for") + " " + sent.join("via"), "192.0.2.1 2 twostep");
  request.headers.set("Max-Forwards", sent.join("max-forwards"));
  EXPECT_EQ(refusal_of(request), 200);
}

TEST_F(Steps, RequestHeaderRulesComeAfterForwarding) {
  route().request_headers = {.set = {{"Host", "inner.test"}}, .remove = {"Via"}};
  start(get("/a"));
  EXPECT_EQ(responder_->request.authority, "inner.test");
  EXPECT_EQ(responder_->request.headers.find("x-forwarded-host"), "a.test");
  EXPECT_FALSE(responder_->request.headers.find("via"));
}

TEST_F(Steps, ResponseHeaderRulesAlsoCoverAnEarlierStepsRefusal) {
  config::Route& guarded = route();
  guarded.deny = {Network::kAllV4};
  guarded.response_headers = {.set = {{"X-Frame-Options", "deny"}}, .remove = {"Date"}};
  EXPECT_EQ(refusal_of(get("/a")), 403);
  EXPECT_EQ(client_->heads.back().headers.find("x-frame-options"), "deny");
  EXPECT_FALSE(client_->heads.back().headers.find("date"));
}

TEST_F(Steps, APathTooComplexToSearchIsRefusedUnderItsRoutesResponseRules) {
  listener().routes = {{.upstream = 0, .response_headers = {.set = {{"X-Site", "a"}}}},
                       {.path_prefix = "/a", .upstream = 0, .max_body = 1}};
  std::string path;
  for (int i = 0; i < 5000; ++i) path += "/%25";
  EXPECT_EQ(refusal_of(get(path)), 400);
  EXPECT_EQ(client_->heads.back().headers.find("x-site"), "a");
}

TEST_F(Steps, RedirectsAreResponders) {
  listener().routes = {{.redirect = "https://b.test"}};
  EXPECT_EQ(refusal_of(get("/x?y")), 308);
  EXPECT_EQ(client_->heads.back().headers.find("location"), "https://b.test/x?y");

  listener() = {.mode = config::Mode::kRedirect, .https_port = 8443};
  EXPECT_EQ(refusal_of(get("/x")), 308);
  EXPECT_EQ(client_->heads.back().headers.find("location"), "https://a.test:8443/x");
}

}  // namespace
}  // namespace twostep::request
