#include "acme/storage/storage.h"

#include <gmock/gmock.h>

#include "base/temp_folder.h"
#include "tls/cert/self_signed.h"

namespace twostep::acme {
namespace {

class Stored : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(storage_.prepare()); }

  Storage storage_for(std::string directory) const {
    return Storage({.directory = std::move(directory), .storage = folder_ / "state"});
  }

  const TempFolder folder_;
  const Storage storage_ = storage_for("https://ca.test/dir");
  const Subject subject_{{"a.test"}};
};

/// Format 1, which every later version must open.
TEST_F(Stored, AFolderOfTheFirstFormatOpensWhole) {
  const std::string home = "state/ca.test_dir_3379f09d473f6903/";
  const tls::PemPair pair = tls::make_self_signed({.names = {"a.test"}});
  folder_.write("state/storage.json", R"({"version":1})");
  folder_.write(home + "account.pem", pair.key);
  folder_.write(home + "certificates/a.test.pem", pair.cert + pair.key);
  folder_.write(home + "pace.json", R"({"quiet_until":7,"refilled_ms":8000})");
  folder_.write(home + "orders/a.test.json",
                R"({"certificate":18446744073709551615,"challenge":"http-01","recent":[9],
      "failure":{"cause":"c","error":"e","failed_validations":3,"outages":1,"refusals":2,"failed":5,"retry":6,
                 "settings":4},
      "order":{"key":"k","placed":5,"url":"https://ca.test/o"},"renewal":{"ask_again":4,"asked":3,"end":2,"start":1}})");
  const AccountKey key = storage_.claim_account_key().value();
  folder_.write(home + "account.json",
                R"({"email":"a@a.test","url":"https://ca.test/a","thumbprint":")" + key.thumbprint() + "\"}");

  const auto at = [](int seconds) { return Date(std::chrono::seconds(seconds)); };
  EXPECT_TRUE(storage_.check_format());
  EXPECT_EQ(key.thumbprint(), AccountKey(parse_p256_key(pair.key)).thumbprint());
  EXPECT_EQ(storage_.read_account(key), (Account{"https://ca.test/a", "a@a.test"}));
  EXPECT_NE(storage_.read_certificate(subject_, WallClock::now()).value(), nullptr);
  EXPECT_EQ(storage_.read_pace()->quiet_until, at(7));
  EXPECT_EQ(storage_.read_pace()->refilled, at(8));
  const Record expected{.fingerprint = UINT64_MAX,
                        .advice = {{{at(1), at(2)}}, at(3), at(4)},
                        .order = {{"https://ca.test/o", "k", at(5)}},
                        .setback = {{{1, 2, 3}, "e", "c", at(5), at(6), 4}},
                        .challenge = ChallengeType::kHttp,
                        .recent = {at(9)}};
  EXPECT_EQ(storage_.read_record(subject_), expected);
  EXPECT_EQ(Record::parse(expected.to_text()), expected);
}

TEST_F(Stored, ALaterFormatIsLeftAlone) {
  folder_.write("state/storage.json", R"({"version":2})");
  EXPECT_THAT(storage_.prepare().error(), testing::HasSubstr("has format 2"));
}

TEST_F(Stored, EachAuthorityHasItsOwnCertificates) {
  const tls::PemPair pair = tls::make_self_signed({.names = {"a.test"}});
  ASSERT_TRUE(storage_.write_certificate(subject_, pair.cert + pair.key));
  EXPECT_NE(storage_.read_certificate(subject_, WallClock::now()).value(), nullptr);
  EXPECT_EQ(storage_for("https://ca.test/staging").read_certificate(subject_, WallClock::now()).value(),
            nullptr);
}

TEST_F(Stored, AnAccountBelongsToItsKey) {
  const AccountKey key = storage_.claim_account_key().value();
  ASSERT_TRUE(storage_.write_account(key, {"https://ca.test/a"}));
  EXPECT_EQ(storage_.read_account(storage_.claim_account_key().value())->url, "https://ca.test/a");
  EXPECT_EQ(storage_.read_account(AccountKey(parse_p256_key(make_p256_key())))->url, "");
}

TEST_F(Stored, ALockExcludesOthersUntilItIsClosedOrTheyLosePatience) {
  using namespace std::chrono_literals;
  Descriptor held = storage_.try_lock("a.test", 0s).value();
  ASSERT_TRUE(held);
  EXPECT_TRUE(storage_.try_lock("b.test", 0s).value());
  EXPECT_FALSE(storage_.try_lock("a.test", 9min).value());
  const Descriptor impatient = storage_.try_lock("a.test", 11min).value();
  EXPECT_TRUE(impatient);
  EXPECT_FALSE(storage_.try_lock("a.test", 12min).value());
  held.close();
  EXPECT_TRUE(storage_.try_lock("a.test", 0s).value());
}

TEST_F(Stored, OnlyStaleProofsAreSwept) {
  for (const char* token : {"old", "new"})
    ASSERT_TRUE(storage_.write_proof({ChallengeType::kHttp, token, "proof"}));
  const std::string old = storage_.proof_path(ChallengeType::kHttp, "old");
  std::filesystem::last_write_time(old, std::filesystem::last_write_time(old) - std::chrono::days(2));
  storage_.sweep();
  EXPECT_TRUE(is_absent(old));
  EXPECT_FALSE(is_absent(storage_.proof_path(ChallengeType::kHttp, "new")));
}

}  // namespace
}  // namespace twostep::acme
