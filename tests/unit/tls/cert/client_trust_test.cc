#include "tls/cert/client_trust.h"

#include <filesystem>

#include <gtest/gtest.h>

#include "base/temp_folder.h"
#include "tls/cert/crl_set.h"
#include "tls/cert/test_crl.h"
#include "tls/cert/test_key.h"

namespace twostep::tls {
namespace {

using namespace std::chrono_literals;

/// An authority named "ca", like every other, and one of its clients.
struct Issuer {
  TestKey key;
  PemPair own{key.authority(), key.pem()};
  std::string client = TestKey().certificate({}, key);
};

class ClientTrusts : public testing::Test {
 protected:
  Result<std::shared_ptr<ClientTrust>> try_load(const std::string& ca, const std::string& crl) {
    warnings_.clear();
    return ClientTrust::load(CaBundle::load(folder_.write("ca", ca)).value(), folder_.write("crl", crl), now_,
                             warnings_);
  }

  void start(const std::string& ca, const std::string& crl) { trust_ = try_load(ca, crl).value(); }

  void change(const std::string& name, const std::string& contents) {
    // Under a new inode, since two writes may fall within one tick of the file system's clock.
    std::filesystem::rename(folder_.write("draft", contents), folder_ / name);
    trust_->refresh(now_);
  }

  bool refuses(const Issuer& issuer) const {
    Material chain;
    EXPECT_TRUE(chain.add(issuer.client + issuer.own.cert, {"chain"}));
    return trust_->current().crl->check(chain.certificates()).has_value();
  }

  const WallTime now_ = WallClock::now();
  const Issuer first_;
  const Issuer second_;
  TempFolder folder_;
  std::vector<std::string> warnings_;
  std::shared_ptr<ClientTrust> trust_;
};

TEST_F(ClientTrusts, NoCutOrChangedByteGoesUnnoticed) {
  const std::string list = make_crl(first_.own, first_.client);
  const auto ca = CaBundle::load(folder_.write("ca", first_.own.cert)).value();
  for (size_t at = 0; at < list.size(); ++at) {
    EXPECT_FALSE(CrlSet::parse(list.substr(0, at), "crl", *ca, nullptr)) << at;
    std::string changed = list;
    changed[at] ^= 4;
    // With another name it is a stranger's list, which earns a warning.
    const auto parsed = CrlSet::parse(changed, "crl", *ca, nullptr);
    EXPECT_TRUE(!parsed || !(*parsed)->review(*ca).empty()) << at;
  }
}

TEST_F(ClientTrusts, AListSpeaksOnlyForTheKeyThatSignedIt) {
  start(first_.own.cert + second_.own.cert, make_crl(first_.own, first_.client + second_.client));
  EXPECT_TRUE(refuses(first_));
  EXPECT_FALSE(refuses(second_));
  ASSERT_EQ(warnings_.size(), 1U);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "has no list from", warnings_[0]);
}

TEST_F(ClientTrusts, OfOneAuthoritysListsInAFileTheNewestCounts) {
  const std::string held = make_crl(first_.own, first_.client, now_ - 1000h);
  const std::string released = make_crl(first_.own);
  for (const std::string& file : {held + released, released + held}) {
    start(first_.own.cert, file);
    EXPECT_FALSE(refuses(first_));
    EXPECT_TRUE(warnings_.empty());
  }
}

TEST_F(ClientTrusts, OnlyANewerListUndoesARevocation) {
  start(first_.own.cert, make_crl(first_.own, first_.client, now_));
  for (const std::string& file : {make_crl(first_.own, "", now_ - 1h), make_crl(first_.own, "", now_),
                                  make_crl(second_.own, "", now_ + 1h), std::string()}) {
    change("crl", file);
    EXPECT_TRUE(refuses(first_));
  }
  change("crl", make_crl(first_.own, "", now_ + 1s));
  EXPECT_FALSE(refuses(first_));
}

TEST_F(ClientTrusts, ALostListStaysUntilItsRootGoesAndHoldsNoOtherBack) {
  start(first_.own.cert + second_.own.cert,
        make_crl(first_.own, "", now_ - 1h) + make_crl(second_.own, second_.client));
  change("crl", make_crl(first_.own, first_.client));
  EXPECT_TRUE(refuses(first_));
  EXPECT_TRUE(refuses(second_));
  change("ca", first_.own.cert);
  EXPECT_EQ(trust_->current().crl->lists().size(), 1U);
}

TEST_F(ClientTrusts, AListThatCameBeforeItsAuthorityIsTakenUpWithIt) {
  start(first_.own.cert, make_crl(first_.own));
  change("crl", make_crl(second_.own, second_.client));
  change("ca", second_.own.cert);
  EXPECT_TRUE(refuses(second_));
  EXPECT_TRUE(trust_->current().crl->review(*trust_->current().ca).empty());
}

TEST_F(ClientTrusts, TroubleWithOneFileDoesNotHoldBackTheOther) {
  start(first_.own.cert, make_crl(first_.own, "", now_ - 1h));
  change("ca", first_.own.cert + second_.own.cert.substr(0, 200));
  change("crl", make_crl(first_.own, first_.client));
  EXPECT_TRUE(refuses(first_));
  change("crl", "");
  change("ca", first_.own.cert + second_.own.cert);
  EXPECT_EQ(trust_->current().ca->certificates().size(), 2U);
  EXPECT_TRUE(refuses(first_));
}

TEST_F(ClientTrusts, WhatChangesNothingKeepsTheDigests) {
  start(first_.own.cert, make_crl(first_.own, first_.client, now_ - 1h));
  const ClientTrust::Edition before = trust_->current();
  change("ca", "# The staff\n" + first_.own.cert);
  EXPECT_EQ(trust_->current_id(), before.id);
  change("crl", make_crl(first_.own, first_.client));
  EXPECT_NE(trust_->current_id(), before.id);
  EXPECT_EQ(trust_->current().crl->digest(), before.crl->digest());
}

TEST_F(ClientTrusts, AnExpiredListStillRefuses) {
  start(first_.own.cert, make_crl(first_.own, first_.client, now_ - 169h));
  EXPECT_TRUE(refuses(first_));
  ASSERT_EQ(warnings_.size(), 1U);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "expired on", warnings_[0]);
  EXPECT_TRUE(trust_->current().crl->review(to_date(now_ - 2h)).empty());
}

}  // namespace
}  // namespace twostep::tls
