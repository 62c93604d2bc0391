#include "tls/cert/store.h"

#include <latch>

#include "tls/cert/await.h"
#include "tls/cert/support.h"

namespace twostep::tls::cert_test {
namespace {

using namespace std::chrono_literals;

class Store : public testing::Test {
 protected:
  struct Options {
    std::vector<CredentialPtr> credentials;
    std::string directory;
    size_t cache_size = 100;
  };

  void open(const Options& options) {
    store_ = store_of(options.credentials, options.directory, options.cache_size);
  }
  Candidates find(std::string_view host) {
    return await_answer([&](const auto& wake) { return store_->find(host, now_, wake); });
  }

  /// The first name in the best certificate for `host`.
  std::string served(std::string_view host) {
    const Candidates candidates = find(host);
    return candidates.empty() ? "none" : candidates[0][0]->names()[0];
  }

  void add_file(const std::string& stem, const std::string& name) {
    folder_.write(stem + ".pem", site_pem({.names = {name}}));
  }

  CredentialPtr expired(const std::string& name) const {
    return site({.names = {name}, .not_before = now_ - 48h, .lifetime = 24h});
  }

  Folder folder_;
  WallTime now_ = WallClock::now();
  std::shared_ptr<CertificateStore> store_;
};

TEST_F(Store, RanksValidBeforeExpiredAndExactBeforeWildcard) {
  const CredentialPtr old_wildcard = expired("*.a.test");
  const CredentialPtr old_exact = expired("www.a.test");
  const CredentialPtr wildcard = site({.names = {"*.a.test"}});
  const CredentialPtr exact = site({.names = {"WWW.a.test"}});
  open({{old_wildcard, old_exact, wildcard, exact}});
  EXPECT_EQ(find("www.a.test"), (Candidates{{exact}, {wildcard}, {old_exact}, {old_wildcard}}));
  EXPECT_EQ(find("api.a.test"), (Candidates{{wildcard}, {old_wildcard}}));
}

TEST_F(Store, FallsBackOnTheFirstSiteWithEcdsaBeforeRsa) {
  const CredentialPtr rsa = site({.names = {"a.test"}, .key_type = KeyType::kRsa});
  const CredentialPtr ecdsa = site({.names = {"a.test"}});
  open({{rsa, site({.names = {"b.test"}}), ecdsa}});
  for (const char* host : {"a.test", "", "unknown.test", "x.b.test"}) {
    EXPECT_EQ(find(host), (Candidates{{ecdsa, rsa}})) << host;
  }
}

TEST_F(Store, RenewsOnlyToAMatchingPairThatIsValid) {
  const auto write = [&](const PemPair& pair) {
    return CredentialFiles{folder_.write("cert", pair.cert), folder_.write("key", pair.key)};
  };
  std::vector<std::string> warnings;
  open({{Credential::load(write(make_self_signed({.names = {"old"}})), now_, warnings).value()}});

  const PemPair next = make_self_signed({.names = {"new"}});
  folder_.write("cert", next.cert);
  store_->refresh(now_);
  EXPECT_EQ(served(""), "old");
  folder_.write("key", next.key);
  store_->refresh(now_);
  EXPECT_EQ(served(""), "new");

  write(make_self_signed({.names = {"future"}, .not_before = now_ + 1h}));
  store_->refresh(now_);
  EXPECT_EQ(served(""), "new");
  store_->refresh(now_ + 2h);
  EXPECT_EQ(served(""), "future");
}

TEST_F(Store, WakesEveryWaiterAfterOneRead) {
  add_file("a.test", "a.test");
  open({.directory = folder_.path()});
  std::latch answered(20);
  const std::function<void()> wake = [&] { answered.count_down(); };
  ASSERT_FALSE(store_->find("a.test", now_, wake));
  for (int i = 1; i < 20; ++i) {
    if (store_->find("a.test", now_, wake)) wake();
  }
  answered.wait();
  EXPECT_EQ(store_->find("a.test", now_, wake).value().size(), 1u);
  EXPECT_EQ(store_->directories().front()->counts().loaded, 1u);
  store_.reset();
}

TEST_F(Store, MergesTheDirectoryWithConfiguredCertificates) {
  add_file("www.a.test", "file-exact");
  add_file("_.b.test", "file-wildcard");
  add_file("c.test", "file-c");
  open({{site({.names = {"default", "*.a.test", "c.test"}}), expired("old.b.test")}, folder_.path()});
  EXPECT_EQ(served("www.a.test"), "file-exact");
  EXPECT_EQ(served("api.a.test"), "default");
  EXPECT_EQ(served("c.test"), "default");
  EXPECT_EQ(served("x.b.test"), "file-wildcard");
  EXPECT_EQ(served("old.b.test"), "file-wildcard");
  EXPECT_EQ(served("x.y.b.test"), "default");
}

TEST_F(Store, NoNameReachesOutsideTheDirectory) {
  std::filesystem::create_directories(folder_.path() + "/certs/inner");
  for (const char* stem : {"outside", "certs/inner/a", "certs/.hidden", "certs/", "certs/a"})
    add_file(stem, "found");
  open({.directory = folder_.path() + "/certs"});
  const std::vector<std::string> names = {"../outside",
                                          folder_.path() + "/outside",
                                          "inner/a",
                                          ".hidden",
                                          "",
                                          "x./../outside",
                                          std::string("a.pem\0", 6),
                                          std::string(300, 'a')};
  for (const std::string& name : names) EXPECT_EQ(served(name), "none") << name;
  EXPECT_EQ(store_->directories().front()->counts().missing, 0u);
  EXPECT_EQ(served("a"), "found");
}

TEST_F(Store, RemembersAMissForAWhile) {
  open({.directory = folder_.path()});
  EXPECT_EQ(served("a"), "none");
  add_file("a", "a");
  EXPECT_EQ(served("a"), "none");
  now_ += 1min;
  EXPECT_EQ(served("a"), "a");
}

TEST_F(Store, EvictsTheSiteUsedLongestAgoAndNeverForAMiss) {
  for (const char* name : {"a", "b", "c"}) add_file(name, name);
  open({.directory = folder_.path(), .cache_size = 2});
  for (const char* name : {"a", "b", "a", "c", "x", "y", "z", "a", "c"}) find(name);
  EXPECT_EQ(store_->directories().front()->counts().loaded, 3u);
  EXPECT_EQ(store_->directories().front()->counts().cached, 2u);
  EXPECT_EQ(served("b"), "b");
  EXPECT_EQ(store_->directories().front()->counts().loaded, 4u);
}

TEST_F(Store, FollowsChangesInTheDirectory) {
  for (const char* name : {"changed", "broken", "removed"}) add_file(name, "before");
  open({.directory = folder_.path()});
  for (const char* name : {"changed", "broken", "removed"}) EXPECT_EQ(served(name), "before");
  add_file("changed", "after");
  folder_.write("broken.pem", "-----BEGIN CERTIFICATE-----\nMIIB");
  std::filesystem::remove(folder_.path() + "/removed.pem");
  store_->refresh(now_);
  EXPECT_EQ(served("changed"), "after");
  EXPECT_EQ(served("broken"), "before");
  EXPECT_EQ(served("removed"), "none");
}

}  // namespace
}  // namespace twostep::tls::cert_test
