#include "http/url.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

namespace twostep::http {
namespace {

std::string parts_of(std::string_view text) {
  const auto url = Url::parse(text);
  return url ? fmt::format("{} {} {} {} {}", url->secure, url->authority, url->host, url->port, url->target)
             : "none";
}

TEST(Url, GivesWhatARequestNeeds) {
  EXPECT_EQ(parts_of("http://a.test"), "false a.test a.test 80 /");
  EXPECT_EQ(parts_of("HTTPS://a.test:?q#f"), "true a.test: a.test 443 /?q");
  EXPECT_EQ(parts_of("http://[::1]:8/a/b?c"), "false [::1]:8 ::1 8 /a/b?c");
}

TEST(Url, RefusesWhatCouldBendARequest) {
  for (const char* text : {"", "http", "http://", "ftp://a", "//a", "http://u@a", "http://a:65536",
                           "http://a/ b", "http://a/\r\nX: y"}) {
    EXPECT_EQ(parts_of(text), "none") << text;
  }
}

}  // namespace
}  // namespace twostep::http
