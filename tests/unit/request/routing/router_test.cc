#include "request/routing/router.h"

#include <random>

#include <gtest/gtest.h>

namespace twostep::request {
namespace {

Router router_for(const config::Listener& listener) {
  static const config::Route kFallback{.upstream = 0};
  return {listener.routes, &kFallback, {}, [](const config::Route&) { return true; }};
}

class Routing : public testing::Test {
 protected:
  Routing() {
    listener_.routes = {
        {.path_prefix = "/admin", .upstream = 1},
        {.path_prefix = "/admin/open", .upstream = 2},
        {.path_prefix = "/café", .upstream = 3},
        {.path_prefix = "/api", .upstream = 4, .strip_prefix = true},
        {.host = "*.example.test", .upstream = 5},
        {.host = "www.example.test", .path_prefix = "/own", .upstream = 6},
    };
  }

  /// "UPSTREAM TARGET", or the status of the refusal.
  std::string route(std::string target, std::string_view host = "other.test") const {
    const Router router = router_for(listener_);
    const auto found = router.route(host, target);
    return found ? fmt::format("{} {}", *(*found)->upstream, target) : std::to_string(found.error().status);
  }

  config::Listener listener_;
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
    for (const char* prefix : {"/a", "/a/b", "/b.a", "/.b/a-_"}) {
      if (plain.routes.size() != 5 || *host == 'h')
        plain.routes.push_back({.host = host, .path_prefix = prefix});
    }
  }
  config::Listener searched = plain;
  searched.routes.push_back({.path_prefix = "/Unreached"});
  const std::array routers = {router_for(plain), router_for(searched)};
  const auto rivals_in = [](const Router& router, std::string_view host, std::string target) {
    const auto route = router.route(host, target);
    const auto rivals =
        route.and_then([&](const auto* taken) { return router.rivals(host, *taken, target); });
    std::string names = rivals ? "" : "refused";
    for (const Rival& rival : rivals.value_or(std::vector<Rival>()))
      names += rival.route->host + rival.route->path_prefix;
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

class Rivals : public testing::Test {
 protected:
  Rivals() {
    for (const char* prefix : {"/admin", "/admin/open", "/keys", "/café", "/a/b/c"})
      add({.path_prefix = prefix});
    add({.path_prefix = "/v1", .strip_prefix = true});
    add({.host = "own.test", .path_prefix = "/admin"});
    add({.host = "whole.test"});
  }

  void add(config::Route route) {
    route.upstream = 0;
    listener_.routes.push_back(std::move(route));
  }

  /// The hosts and prefixes of the rivals, or the status of the refusal.
  std::string rivals(std::string target, std::string_view host = "other.test") const {
    const Router router = router_for(listener_);
    const auto found = router.route(host, target).and_then([&](const config::Route* route) {
      return router.rivals(host, *route, target);
    });
    if (!found) return std::to_string(found.error().status);
    std::string names;
    for (const Rival& rival : *found) names += rival.route->host + rival.route->path_prefix + " ";
    return std::string(trim(names));
  }

  config::Listener listener_;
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

TEST_F(Rivals, TheSearchIsBounded) {
  std::string deep;
  for (int i = 0; i < 5000; ++i) deep += "/x";
  EXPECT_EQ(rivals(deep), "");
  EXPECT_EQ(rivals(deep + "/%252e%252e"), "400");
}

}  // namespace
}  // namespace twostep::request
