#include <gtest/gtest.h>

#include "proxy/router.h"

namespace twostep::proxy {
namespace {

class Routing : public testing::Test {
 protected:
  Routing() {
    listener_.upstream = 0;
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
    const Router router(listener_, {});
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

}  // namespace
}  // namespace twostep::proxy
