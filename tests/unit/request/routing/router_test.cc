#include "request/routing/router.h"

#include <random>

#include <gtest/gtest.h>

namespace twostep::request {
namespace {

constexpr size_t kOpen = 9;  // Routes to this upstream have no rules.

Router router_for(const config::Listener& listener) {
  static const config::Route kFallback{.upstream = 0};
  static const std::vector<config::Upstream> kUpstreams(kOpen + 1);
  return {listener.routes, &kFallback, kUpstreams,
          [](const config::Route& route) { return &route != &kFallback && route.upstream != kOpen; }};
}

std::string name_of(const config::Route& route) {
  return route.host_patterns().front() + route.path_or_prefix();
}

/// The status, and any Allow field.
std::string name_of(const Reply& refusal) {
  return std::string(trim(fmt::format("{} {}", refusal.status, refusal.headers.join("allow"))));
}

class Routing : public testing::Test {
 protected:
  Routing() {
    listener_.routes = {
        {.path_prefix = "/admin", .upstream = 1},
        {.path_prefix = "/admin/open", .upstream = 2},
        {.path_prefix = "/café", .upstream = 3},
        {.path_prefix = "/api", .upstream = 4, .strip_prefix = true},
        {.hosts = {"*.example.test"}, .upstream = 5},
        {.hosts = {"www.example.test"}, .path_prefix = "/own", .upstream = 6},
    };
  }

  /// "UPSTREAM TARGET", or the status of the refusal.
  std::string route(std::string target, std::string_view host = "other.test") const {
    const Router router = router_for(listener_);
    const auto found = router.route(host, method_, target);
    return found ? fmt::format("{} {}", *(*found)->upstream, target) : name_of(found.error());
  }

  config::Listener listener_;
  std::string_view method_ = "GET";
};

TEST_F(Routing, TheLongestPrefixWinsOnSegmentBoundaries) {
  EXPECT_EQ(route("/admin"), "1 /admin");
  EXPECT_EQ(route("/admin?x=/open"), "1 /admin?x=/open");
  EXPECT_EQ(route("/admin/open/x"), "2 /admin/open/x");
  EXPECT_EQ(route("/admin/opener"), "1 /admin/opener");
  EXPECT_EQ(route("/administrator"), "0 /administrator");
  EXPECT_EQ(route("*"), "0 *");
}

TEST(Router, FindsTheSameRivalsWhetherOrNotPlainPathsSkipTheSearch) {
  config::Listener plain;
  for (const char* host : {"", "*.test", "h.test"}) {
    const auto hosts = *host != 0 ? std::vector<std::string>{host} : std::vector<std::string>();
    for (const char* prefix : {"/a", "/a/b", "/b.a", "/.b/a-_"}) {
      if (plain.routes.size() != 7 || *host == 'h')
        plain.routes.push_back({.hosts = hosts, .path_prefix = prefix});
    }
    plain.routes.push_back({.hosts = hosts, .path = *host == 'h' ? "/b/" : "/b"});
    plain.routes.push_back({.hosts = hosts, .path = "/a/a", .methods = {*host == '*' ? "POST" : "GET"}});
  }
  config::Listener searched = plain;
  searched.routes.push_back({.path_prefix = "/Unreached"});
  const std::array routers = {router_for(plain), router_for(searched)};
  const auto rivals_in = [](const Router& router, std::string_view host, std::string target) {
    const auto route = router.route(host, "GET", target);
    const auto rivals =
        route.and_then([&](const auto* taken) { return router.rivals(host, "GET", *taken, target); });
    std::string names = rivals ? "" : "refused";
    for (const Rival& rival : rivals.value_or(std::vector<Rival>())) names += name_of(*rival.route);
    return names;
  };

  constexpr auto kPieces =
      std::to_array<std::string_view>({"/", "/", "/a", "/a", "/b", "/b", "/b.a", "/.b", "/a-_", "/A", "/B",
                                       ".", "a", "A", "%61", ";", "?", "\\"});
  std::mt19937 random(1);
  int with_rivals = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string target(kPieces[random() % 11]);
    for (size_t more = random() % 6; more > 0; --more) target += kPieces[random() % kPieces.size()];
    const std::string_view host = std::array{"h.test", "w.test", "other"}[random() % 3];
    const std::string expected = rivals_in(routers[1], host, target);
    ASSERT_EQ(rivals_in(routers[0], host, target), expected) << host << target;
    with_rivals += expected.starts_with('/') ? 1 : 0;
  }
  EXPECT_GT(with_rivals, 200);
}

TEST_F(Routing, TheMostSpecificHostIsTriedFirst) {
  EXPECT_EQ(route("/own", "www.example.test"), "6 /own");
  EXPECT_EQ(route("/admin", "www.example.test"), "5 /admin");
  EXPECT_EQ(route("/", "example.test"), "0 /");
  EXPECT_EQ(route("/", "a.b.example.test"), "0 /");
}

TEST_F(Routing, SpellingDoesNotSidestepAPrefix) {
  EXPECT_EQ(route("/%61dmin"), "1 /%61dmin");
  EXPECT_EQ(route("//admin"), "1 //admin");
  EXPECT_EQ(route("/caf%C3%a9"), "3 /caf%C3%a9");
  EXPECT_EQ(route("/x/../admin?a/../b"), "1 /admin?a/../b");
  EXPECT_EQ(route("/admin/open/%2e%2E"), "1 /admin/");
  EXPECT_EQ(route("/admin/../../x/."), "0 /x/");
}

TEST_F(Routing, APathThatBackendsReadDifferentlyIsRefused) {
  for (const char* target : {"/admin%2Fx", "/admin;v=1/x", "/admin\\x", "/%2fadmin", "/;x/admin", "/admin%00",
                             "/x/..%2fadmin", "/x/..;/admin", "/x/y%5c..%5c..%5cadmin", "/admin/open%3f"}) {
    EXPECT_EQ(route(target), "400") << target;
  }
}

TEST_F(Routing, EncodedSlashesThatChangeNoRoutePassUntouched) {
  EXPECT_EQ(route("/admin/@scope%2Fpackage;v=1"), "1 /admin/@scope%2Fpackage;v=1");
  EXPECT_EQ(route("/a/..%2fb/../c", "any.example.test"), "5 /a/..%2fb/../c");
}

TEST_F(Routing, StrippingLeavesAPath) {
  EXPECT_EQ(route("/api/a%20b?q"), "4 /a%20b?q");
  EXPECT_EQ(route("/%61pi?q"), "4 /?q");
  EXPECT_EQ(route("/api"), "4 /");
}

TEST_F(Routing, AnExactPathBeatsAPrefixAndTakesNothingElse) {
  listener_.routes.push_back({.path = "/admin", .upstream = 7});
  listener_.routes.push_back({.hosts = {"a.test", "b.test"}, .path = "/", .upstream = 8});
  EXPECT_EQ(route("/admin?x"), "7 /admin?x");
  EXPECT_EQ(route("/x/../%61dmin"), "7 /%61dmin");
  EXPECT_EQ(route("/admin/"), "1 /admin/");
  EXPECT_EQ(route("/admin/x"), "1 /admin/x");
  EXPECT_EQ(route("/?x", "a.test"), "8 /?x");
  EXPECT_EQ(route("/x/..", "b.test"), "8 /");
  EXPECT_EQ(route("/x", "b.test"), "0 /x");
}

TEST_F(Routing, OtherMethodsPassAnOpenRouteButNotAGuardedOne) {
  listener_.routes.push_back({.path = "/admin/x", .methods = {"PUT"}, .upstream = kOpen});
  listener_.routes.push_back({.path_prefix = "/shut", .methods = {"GET"}, .upstream = 7});
  listener_.routes.push_back({.path_prefix = "/shut", .methods = {"POST"}, .upstream = kOpen});
  listener_.routes.push_back({.path = "/shut/x", .methods = {"PUT"}, .upstream = kOpen});
  listener_.routes.push_back({.path_prefix = "/admin", .methods = {"DELETE"}, .upstream = 8});
  method_ = "HEAD";
  EXPECT_EQ(route("/admin/x"), "1 /admin/x");
  EXPECT_EQ(route("/shut/x"), "7 /shut/x");
  method_ = "DELETE";
  EXPECT_EQ(route("/admin/x"), "8 /admin/x");
  EXPECT_EQ(route("/shut"), "405 GET, HEAD, POST");
  EXPECT_EQ(route("/shut/x"), "405 PUT, GET, HEAD, POST");
  method_ = "Delete";
  EXPECT_EQ(route("/admin"), "400");
}

class Rivals : public testing::Test {
 protected:
  Rivals() {
    for (const char* prefix : {"/admin", "/admin/open", "/keys", "/café", "/a/b/c"})
      add({.path_prefix = prefix});
    add({.path_prefix = "/v1", .strip_prefix = true});
    add({.hosts = {"own.test"}, .path_prefix = "/admin"});
    add({.hosts = {"whole.test"}});
  }

  void add(config::Route route) {
    route.upstream = 0;
    listener_.routes.push_back(std::move(route));
  }

  /// The hosts and prefixes of the rivals, or the status of the refusal.
  std::string rivals(std::string target, std::string_view host = "other.test") const {
    const Router router = router_for(listener_);
    const auto found = router.route(host, method_, target).and_then([&](const config::Route* route) {
      return router.rivals(host, method_, *route, target);
    });
    if (!found) return name_of(found.error());
    std::string names;
    for (const Rival& rival : *found) names += name_of(*rival.route) + " ";
    return std::string(trim(names));
  }

  config::Listener listener_;
  std::string_view method_ = "GET";
};

TEST_F(Rivals, PlainPathsHaveNone) {
  for (const char* target :
       {"/", "*", "/admin", "/admin/", "/admin/open/x.y", "/caf%c3%A9/%41", "/x/admin", "/x?/../admin",
        "/a/b", "/v1/x", "/adminx", "/ad.min", "/x/y/%252e%252e/admin"}) {
    EXPECT_EQ(rivals(target), "") << target;
  }
}

TEST_F(Rivals, EveryLenientSpellingOfAPrefixIsOne) {
  for (const char* target : {"/Admin",
                             "/admin.",
                             "/admin.%20./x",
                             "/%20admin",
                             "/admin%09",
                             "/ad%0Amin",
                             "/admin\xa0",
                             "/admin%C2%85",
                             "/admin%E2%80%83",
                             "/%2561dmin",
                             "/%252561dmin",
                             "/%u0061dmin",
                             "/adm%C4%B1n",
                             "/ADMIN;x",
                             "/ADMIN%2Fx",
                             "/admin%253Fx",
                             "/admin::$INDEX_ALLOCATION/x",
                             "//x/admin",
                             "///u@x:1/admin",
                             "//x%5Cadmin",
                             "/%09/x/admin",
                             "/x/%252e%252e/admin",
                             "/x/..%20/admin",
                             "/x/.../admin",
                             "/%252e/admin",
                             "/x%255Cy/%252e%252e/admin",
                             "/%253Bx%252Fy/admin",
                             "/v1/admin",
                             "/v1/ADMIN",
                             "//x\\y/admin",
                             "/KEYZ\\b/%252e%252e/admin",
                             "/v1//x/admin"}) {
    EXPECT_EQ(rivals(target), "/admin") << target;
  }
  EXPECT_EQ(rivals("/%E2%84%AAey%C5%BF"), "/keys");
  EXPECT_EQ(rivals("/CAF%C3%89"), "/café");
  EXPECT_EQ(rivals("/caf%E9"), "/café");
  EXPECT_EQ(rivals("/A//b./%2563"), "/a/b/c");
}

TEST_F(Rivals, AGuardBelowAStrippedPrefixCoversThatPartOfTheBackend) {
  add({.path_prefix = "/v1/inner"});
  add({.path_prefix = "/v2", .strip_prefix = true});
  for (const char* target : {"/v1//x/inner", "/v1/%09/x/inner", "/v2/inner", "/v2//x/Inner"}) {
    EXPECT_EQ(rivals(target), "/v1/inner") << target;
  }
  EXPECT_EQ(rivals("/v2/x/inner"), "");
}

TEST_F(Rivals, AShorterPrefixIsOneUnlessTheLongerIsCertain) {
  for (const char* target : {"/admin/%6Fpen", "/admin//open", "/admin/open/%252e%252e/x"}) {
    EXPECT_EQ(rivals(target), "/admin") << target;
  }
  EXPECT_EQ(rivals("/ADMIN/open"), "/admin /admin/open");
}

TEST_F(Rivals, WiderHostsCountUntilOneHasACertainRoute) {
  EXPECT_EQ(rivals("/admin", "own.test"), "");
  EXPECT_EQ(rivals("/ADMIN", "own.test"), "own.test/admin /admin");
  EXPECT_EQ(rivals("/ADMIN", "whole.test"), "");
}

TEST_F(Rivals, AnExactPathIsOneWhereverAReadingCanEnd) {
  add({.path = "/exact"});
  for (const char* target :
       {"/exact/", "/exact//", "/EXACT", "/exact.", "/exact/;x", "/exact/%20", "/EXACT%3F/x/y",
        "/exact/%00/x", "/exact/x/%252e%252e", "//x/exact", "/v1/exact", "/v1/exact/"}) {
    EXPECT_EQ(rivals(target), "/exact") << target;
  }
  for (const char* target : {"/exact", "/exact?/", "/exact/x", "/EXACT/x", "/v1/exact/x"})
    EXPECT_EQ(rivals(target), "") << target;
}

TEST_F(Rivals, ATrailingSlashIsAReadingBothWays) {
  add({.path = "/dir/"});
  add({.hosts = {"root.test"}, .path = "/"});
  add({.path = "/v1"});
  add({.path_prefix = "/v2", .strip_prefix = true});
  EXPECT_EQ(rivals("/dir"), "/dir/");
  EXPECT_EQ(rivals("/%2e.%20", "root.test"), "root.test/");
  EXPECT_EQ(rivals("/v1/"), "/v1");
  EXPECT_EQ(rivals("/v2/"), "/v1");
}

TEST_F(Rivals, OnlyThePlainSpellingOfAnExactPathEscapesItsPrefix) {
  add({.path = "/keys/public"});
  add({.path = "/keys"});
  EXPECT_EQ(rivals("/keys/public"), "");
  EXPECT_EQ(rivals("/keys"), "");
  EXPECT_EQ(rivals("/keys/%70ublic"), "/keys");
  EXPECT_EQ(rivals("/keys//public"), "/keys");
}

TEST_F(Rivals, TheyGoByMethod) {
  add({.path = "/form", .methods = {"POST"}});
  add({.path_prefix = "/keys", .methods = {"POST"}});
  add({.path_prefix = "/admin/forms", .methods = {"POST"}});
  listener_.routes.back().upstream = kOpen;
  for (const char* target : {"/form/", "/FORM", "/v1/form"}) EXPECT_EQ(rivals(target), "405 POST") << target;
  EXPECT_EQ(rivals("/KEYS"), "/keys");
  EXPECT_EQ(rivals("/v1/admin/forms"), "/admin");
  method_ = "POST";
  EXPECT_EQ(rivals("/form/"), "/form");
  EXPECT_EQ(rivals("/KEYS"), "/keys");
}

TEST_F(Rivals, ARouteWithSeveralHostsIsOneOnce) {
  add({.hosts = {"a.test", "*.test"}, .path_prefix = "/both"});
  EXPECT_EQ(rivals("/BOTH", "a.test"), "a.test/both");
}

TEST_F(Rivals, TheSearchIsBounded) {
  std::string deep;
  for (int i = 0; i < 5000; ++i) deep += "/x";
  EXPECT_EQ(rivals(deep), "");
  EXPECT_EQ(rivals(deep + "/%252e%252e"), "400");
}

}  // namespace
}  // namespace twostep::request
