#include "census/user_agent.h"

#include <gtest/gtest.h>

namespace twostep::census {
namespace {

TEST(ProductTokens, LeaveOutCommentsAndWhatIsNoProduct) {
  const std::pair<std::string, const char*> cases[] = {
      {"curl/8.14.1", "curl/8.14.1"},
      {"Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
       "Mozilla/5.0 Gecko/20100101 Firefox/140.0"},
      {"a/1(Ann's (old) phone Build/X1 \\) id/7)b/2\tc/3", "a/1 b/2 c/3"},
      {"a/1 (never closed b/2\\", "a/1"},
      {"ann@example.test +https://example.test/ann <b>/1 \xC3\xA9/1 a/ /1 a/b/c Mobile", ""},
      {std::string(63, 'a') + "/1 b/2", "b/2"},
      {"", ""}};
  for (const auto& [user_agent, tokens] : cases) EXPECT_EQ(product_tokens(user_agent), tokens) << user_agent;
}

TEST(ProductTokens, ABrowsersOwnNameOutlastsItsPretences) {
  EXPECT_EQ(product_tokens("Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
                           "Chrome/131.0.0.0 Safari/537.36 Edg/131.0.0.0"),
            "Chrome/131.0.0.0 Safari/537.36 Edg/131.0.0.0");
}

TEST(Poll, TheMajorityWinsWhateverTheOrderOrTheWorker) {
  Poll one;
  for (const char* name : {"x/1", "a/1", "a/1", "", "a/1", "y/1"}) one.vote(name);
  EXPECT_EQ(one.leader(), "a/1");
  Poll other;
  other.vote("b/1", 5);
  one.add(Poll());
  one.add(other);
  EXPECT_EQ(one.leader(), "b/1");
}

}  // namespace
}  // namespace twostep::census
