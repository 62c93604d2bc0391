#include <random>

#include <gmock/gmock.h>

#include "http/url.h"
#include "request/redaction.h"
#include "request/rig.h"

namespace twostep::request {
namespace {

class Templates : public Rig {
 protected:
  /// What `pattern` makes of a request, as a header for the backend.
  std::string expanded(const Result<config::Template>& pattern, http::Request request) {
    config::Route route{.upstream = 0, .request_headers = {.templated = {{"X-Out", pattern.value()}}}};
    for (const auto& part : pattern->parts) {
      if (part.variable) route.kept.add(*part.variable);
    }
    listener().routes = {route};
    start(std::move(request));
    return responder_->request.headers.join("x-out");
  }

  std::string url(std::string_view pattern, std::string target, std::string_view header = "") {
    http::Request request = get(std::move(target));
    request.authority = "site.test:8443";
    request.headers.add("X-In", header);
    return expanded(config::Template::parse_url(pattern), std::move(request));
  }
};

TEST_F(Templates, WhereAVariableStandsInAUrlDecidesItsEscaping) {
  constexpr const char* kTarget = "/a%20b/c?x=1&y=/";
  EXPECT_EQ(url("https://new.test${target}", kTarget), "https://new.test/a%20b/c?x=1&y=/");
  EXPECT_EQ(url("/v2${path}?${query}", kTarget), "/v2/a%20b/c?x=1&y=/");
  EXPECT_EQ(url("/v2${path}?${query}", "/a"), "/v2/a");
  EXPECT_EQ(url("/in?next=${target}", kTarget), "/in?next=%2Fa%2520b%2Fc%3Fx%3D1%26y%3D%2F");
  EXPECT_EQ(url("/in?q=${query}#${path}", "/a?b&c"), "/in?q=b%26c#%2Fa");
  EXPECT_EQ(url("/users/${header.X-In}/", "/", "a/b?c"), "/users/a%2Fb%3Fc/");
  EXPECT_EQ(url("https://www.${host}/$$", "/"), "https://www.site.test:8443/$");
  EXPECT_EQ(url("https://${host}:444${path}", "/"), "https://site.test:444/");
  EXPECT_EQ(url("https://new.test${path}", "*"), "https://new.test/");
}

TEST_F(Templates, NoRequestLeadsAUrlToAnotherSite) {
  const std::string pieces[] = {"/", "/",   "\\",  "evil.test", "@",      ":", ".",
                                "?", "%2f", "%5c", "\xC2\xA0",  "https:", "&"};
  std::mt19937 random(1);
  const auto text = [&] {
    std::string made;
    for (size_t left = random() % 6; left > 0; --left) made += pieces[random() % std::size(pieces)];
    return made;
  };
  for (int round = 0; round < 300; ++round) {
    const std::string target = "/" + text();
    const std::string header = text() + (round % 2 ? "#\t x" : "");
    for (const char* local :
         {"${target}", "${path}/", "/${path}", "/${query}", "/${header.X-In}/${header.X-In}${path}"}) {
      EXPECT_THAT(url(local, target, header), testing::MatchesRegex(R"(/([^/\\[:space:]][^\\[:space:]]*)?)"))
          << local;
    }
    EXPECT_EQ(http::Url::parse(url("https://a.test${target}", target)).value().authority, "a.test");
    EXPECT_THAT(url("https://${header.X-In}.a.test/", target, header),
                testing::MatchesRegex(R"(https://[-A-Za-z0-9._~%]*\.a\.test/)"));
  }
}

TEST_F(Templates, AUrlThatAClientCouldBendIsRefused) {
  for (const char* pattern :
       {"${header.X-In}", "//${host}/", "https://${header.X-In}/", "https://a.test${query}",
        "https://a.test${host}", "https://a.test:${header.X-In}", "https://${path}", "/\\${path}",
        "https://${header.X-In}.${header.X-In}/", "ftp://a.test/", "/a b"}) {
    EXPECT_FALSE(config::Template::parse_url(pattern)) << pattern;
  }
}

TEST_F(Templates, AMistakenVariableGetsTheRightName) {
  const std::pair<const char*, const char*> mistakes[] = {{"$remote_addr", "write ${client_address}"},
                                                          {"${remote_addr}", "did you mean client_address?"},
                                                          {"${http_x_a}", "did you mean header.x-a?"},
                                                          {"${metod}", "did you mean method?"},
                                                          {"${zzzzzz}", "client_subject or header.NAME"},
                                                          {"${host", "$$ for the sign"},
                                                          {"${header.}", "names no header"},
                                                          {"${header.Upgrade}", "frames the message"}};
  for (const auto& [pattern, advice] : mistakes)
    EXPECT_THAT(config::Template::parse_field(pattern).error(), testing::HasSubstr(advice));
}

TEST(Redaction, ASecretIsHiddenInEverySpellingAndNothingElseIs) {
  const config::Redaction some{.parameters = {"token", "api_key"}};
  const std::pair<const char*, const char*> cases[] = {
      {"/a?x=1&token=s&y=2&token=t", "/a?x=1&token=REDACTED&y=2&token=REDACTED"},
      {"/a?TOKEN=s&api%5Fkey=s&token[]=s", "/a?TOKEN=REDACTED&api%5Fkey=REDACTED&token[]=REDACTED"},
      {"/a?x=1;token=s", "/a?x=REDACTED"},
      {"/in?next=%2Fa%3Ftoken%3Ds&x=1", "/in?next=REDACTED&x=1"},
      {"https://a.test/#token=s", "https://a.test/#token=REDACTED"},
      {"/token=1?tokens=1&my_token=1&x=token&&token", "/token=1?tokens=1&my_token=1&x=token&&token"}};
  for (const auto& [url, logged] : cases) EXPECT_EQ(redact_url(url, some), logged);
  EXPECT_EQ(redact_url("/a?s&x=1", {.all = true}), "/a?REDACTED");
  EXPECT_EQ(redact_url("/a", {.all = true}), "/a");
}

}  // namespace
}  // namespace twostep::request
