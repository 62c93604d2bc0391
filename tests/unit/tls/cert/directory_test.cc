#include "tls/cert/directory.h"

#include "tls/cert/await.h"
#include "tls/cert/support.h"

namespace twostep::tls::cert_test {
namespace {

class Directory : public testing::Test {
 protected:
  void write(const std::string& name, int days = 100) {
    folder_.write(name + ".pem",
                  site_pem({.names = {name}, .not_before = now_, .lifetime = std::chrono::days(days)}));
  }

  Folder folder_;
  WallTime now_ = WallClock::now();
};

TEST_F(Directory, ReportsOnlyWhatHasChanged) {
  for (const char* name : {"evicted", "kept", "renewed", "new"}) write(name);
  CertificateDirectory directory(folder_.path(), 3);
  const CredentialPtr evicted = await_site(directory, "evicted", now_);
  const CredentialPtr kept = await_site(directory, "kept", now_);
  const CredentialPtr old = await_site(directory, "renewed", now_);
  EXPECT_EQ(directory.take_changes().added, (CredentialSet{evicted, kept, old}));

  directory.refresh(now_);
  const CertificateDirectory::Changes none = directory.take_changes();
  EXPECT_EQ(none.added.size() + none.removed.size(), 0U);

  write("renewed");
  directory.refresh(now_);
  const CredentialPtr added = await_site(directory, "new", now_);
  const CredentialPtr renewed = await_site(directory, "renewed", now_);
  const CertificateDirectory::Changes changes = directory.take_changes();
  EXPECT_EQ(changes.added, (CredentialSet{renewed, added}));
  EXPECT_EQ(changes.removed, (CredentialSet{evicted, old}));
  EXPECT_EQ(directory.reported(), (CredentialSet{kept, renewed, added}));
}

TEST_F(Directory, ChangesThatNobodyTakesDoNotPileUp) {
  for (const char* name : {"a", "b"}) write(name);
  CertificateDirectory directory(folder_.path(), 1);
  for (const char* name : {"a", "b", "a", "b", "a"}) await_site(directory, name, now_);
  const CertificateDirectory::Changes changes = directory.take_changes();
  EXPECT_EQ(changes.added.size(), 1U);
  EXPECT_EQ(changes.removed.size(), 0U);
}

TEST_F(Directory, KeepsTheCountAndTheFirstExpiryCurrent) {
  CertificateDirectory directory(folder_.path(), 2);
  const auto load = [&](const std::string& name, int days) {
    write(name, days);
    return await_site(directory, name, now_)->not_after();
  };
  using Expiry = CertificateDirectory::Expiry;
  const auto first_expiry = [&] { return directory.counts().first_expiry.value_or(Expiry{}); };
  EXPECT_FALSE(directory.counts().first_expiry);
  const Date soon = load("a", 100);
  load("b", 100);
  EXPECT_EQ(first_expiry().date, soon);
  const Date later = load("c", 200);  // Pushes out one of the two that expire first.
  EXPECT_EQ(first_expiry(), (Expiry{soon, "b"}));
  write("b", 300);
  directory.refresh(now_);
  EXPECT_EQ(first_expiry(), (Expiry{later, "c"}));
  EXPECT_EQ(directory.counts().cached, 2U);

  std::filesystem::remove_all(folder_.path());
  directory.refresh(now_);
  EXPECT_FALSE(directory.counts().first_expiry);
  EXPECT_EQ(directory.counts().cached, 0U);
}

TEST_F(Directory, ARefreshLooksAtAFixedNumberOfFilesAndTheNextGoesOnFromThere) {
  constexpr size_t kExtra = 10;
  constexpr size_t kSites = CertificateDirectory::kFilesPerRefresh + kExtra;
  const std::string pem = site_pem({.names = {"a"}});
  CertificateDirectory directory(folder_.path(), kSites);
  for (size_t i = 0; i < kSites; ++i) {
    folder_.write(std::to_string(i) + ".pem", pem);
    ASSERT_TRUE(await_site(directory, std::to_string(i), now_));
  }
  directory.refresh(now_);
  for (size_t i = kSites - kExtra; i < kSites; ++i)
    std::filesystem::remove(fmt::format("{}/{}.pem", folder_.path(), i));
  directory.refresh(now_);
  EXPECT_EQ(directory.counts().cached, kSites - kExtra);

  for (size_t i = kSites - kExtra; i < kSites; ++i) {
    folder_.write(std::to_string(i) + ".pem", pem);
    ASSERT_TRUE(await_site(directory, std::to_string(i), now_));
  }
  std::filesystem::remove_all(folder_.path());
  directory.refresh(now_);
  EXPECT_EQ(directory.counts().cached, kExtra);
}

}  // namespace
}  // namespace twostep::tls::cert_test
