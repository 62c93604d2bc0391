#include "upstream/affinity.h"

#include <gtest/gtest.h>

#include "upstream/affinity_cookie.h"
#include "upstream/balancer.h"

namespace twostep::upstream {
namespace {

using By = config::Affinity::By;

class Sticking : public testing::Test {
 protected:
  static constexpr int kClients = 2000;

  /// Each server is a letter and its weight, as in "a1b3". A capital is a backup.
  Balancer balancer_of(std::string_view servers, const config::Affinity& affinity = {}) {
    Settings settings{{.name = "app", .affinity = affinity}};
    for (; !servers.empty(); servers.remove_prefix(2)) {
      const std::string name(1, servers[0]);
      settings.servers.push_back(
          {SocketAddress(UnixPath{name}), name, static_cast<uint32_t>(servers[1] - '0'), servers[0] < 'a'});
    }
    return {warden_, registry_, std::make_shared<ServerSet>(std::make_shared<Settings>(settings), nullptr)};
  }

  static std::string servers_of(Balancer&& balancer, const std::vector<ClientKey>& clients) {
    std::string names;
    for (const ClientKey& client : clients)
      names += balancer.pick_for(client, {})->server().configured->label;
    return names;
  }

  std::string hashed(std::string_view servers) {
    std::vector<ClientKey> clients(kClients);
    for (int i = 0; i < kClients; ++i) clients[i] = ClientKey::of(std::to_string(i));
    return servers_of(balancer_of(servers), clients);
  }

  /// The cookies of new clients, who go to the servers in turn.
  static std::vector<ClientKey> cookies_from(Balancer&& balancer) {
    std::vector<ClientKey> cookies(60);
    for (ClientKey& cookie : cookies) cookie = balancer.cookie_for(balancer.pick({})->server(), {}).value();
    return cookies;
  }

  /// Whether every client that has moved has come from that server or gone to it.
  static bool moves_concern(char server, std::string_view before, std::string_view after) {
    return std::ranges::equal(before, after,
                              [&](char a, char b) { return a == b || a == server || b == server; });
  }

  net::Loop loop_;
  metrics::Registry registry_;
  overload::Arbiter arbiter_{loop_};
  overload::Warden warden_{loop_, registry_, arbiter_};
};

TEST_F(Sticking, HashesAsEveryReleaseMust) {
  EXPECT_EQ(hashed("a1b1c2").substr(0, 24), "bacbbccbcabbbcccbababbcb");
}

TEST_F(Sticking, HashesByWeightInAnyOrder) {
  const std::string servers = hashed("a1b3c0D1");
  EXPECT_EQ(servers, hashed("D1c0b3a1"));
  EXPECT_NEAR(static_cast<double>(std::ranges::count(servers, 'a')), kClients * 0.25, kClients * 0.03);
  EXPECT_EQ(servers.find_first_of("cD"), std::string::npos);
}

TEST_F(Sticking, AChangeToOneServerMovesNoOtherClient) {
  for (const char* changed : {"a1c2", "a1b0c2", "a1b5c2"})
    EXPECT_TRUE(moves_concern('b', hashed("a1b1c2"), hashed(changed))) << changed;
}

TEST_F(Sticking, ACookieOutlastsOrderWeightsBackupsAndOtherServers) {
  for (const char* secret : {"", "0123456789abcdef"}) {
    const config::Affinity affinity{.by = By::kCookie, .secret = secret};
    const auto cookies = cookies_from(balancer_of("a1b1c1", affinity));
    const std::string servers = servers_of(balancer_of("c9b0a1D1", affinity), cookies);
    for (size_t i = 0; i < servers.size(); i += 3) EXPECT_EQ(servers.substr(i, 3), "abc");
    EXPECT_TRUE(moves_concern('b', servers, servers_of(balancer_of("a1c1", affinity), cookies)));
    const std::string grown = servers_of(balancer_of("a1b1c1d1", affinity), cookies);
    EXPECT_TRUE(affinity.secret.empty() ? moves_concern('d', servers, grown) : servers == grown);
  }
}

TEST_F(Sticking, ALoneServersCookieFitsAnyGuessAtItsAddress) {
  const config::Affinity affinity{.by = By::kCookie};
  const std::string guessed =
      servers_of(balancer_of("a1b1", affinity), cookies_from(balancer_of("a1", affinity)));
  EXPECT_NE(guessed.find('a'), std::string::npos);
  EXPECT_NE(guessed.find('b'), std::string::npos);
}

TEST_F(Sticking, AClientReturnsFromABackupWithTheSameCookie) {
  for (const char* secret : {"", "0123456789abcdef"}) {
    Balancer balancer = balancer_of("a1B1C1", {.by = By::kCookie, .secret = secret});
    const auto own = balancer.pick({});
    const auto cookie = balancer.cookie_for(own->server(), {});
    const Health* const tried[] = {own->server().health.get()};
    const auto backup = balancer.pick_for(*cookie, tried);
    EXPECT_TRUE(backup->server().configured->backup);
    EXPECT_FALSE(balancer.cookie_for(backup->server(), cookie));
    EXPECT_EQ(balancer.pick_for(*cookie, {}), own);
  }
}

TEST(AffinityCookie, KeepsABoundedNumberOfWellFormedEntries) {
  const config::Upstream upstream{.name = "app", .affinity = {{.by = By::kCookie, .name = "r"}}};
  std::string sent = "x=1; r=<script>";
  for (int i = 0; i < 100; ++i) sent += "." + std::string(39, '2');
  http::Headers request;
  request.add("Cookie", sent);
  EXPECT_FALSE(read_affinity_cookie(upstream, request));

  http::Headers response;
  set_affinity_cookie(upstream, {.hash = 1, .proof = UINT64_MAX}, request, response);
  const std::string_view cookie = response.find("set-cookie").value();
  EXPECT_EQ(cookie.find(';'), 1 + 15 * 40);
  request.set("Cookie", cookie);
  EXPECT_EQ(read_affinity_cookie(upstream, request).value().proof, UINT64_MAX);
}

}  // namespace
}  // namespace twostep::upstream
