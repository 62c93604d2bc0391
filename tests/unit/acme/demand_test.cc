#include "acme/serving/demand.h"

#include <gtest/gtest.h>

#include "base/temp_folder.h"
#include "tls/cert/self_signed.h"

namespace twostep::acme {
namespace {

class OnDemand : public testing::Test {
 protected:
  using Status = tls::Lookup::Status;

  OnDemand() {
    demand_.open([this](const std::string& name) { reviews_.push_back(name); });
  }

  /// With the disk read first, so that only a review can make it wait.
  tls::Lookup find(const std::string& name) {
    demand_.stored()->take_up(name, now_);
    return demand_.find(name, now_, [this] { ++woken_; });
  }

  void store(const tls::SelfSignedOptions& options) {
    const tls::PemPair pair = tls::make_self_signed(options);
    folder_.write(options.names.front() + ".pem", pair.cert + pair.key);
  }

  void settle(const std::string& name, std::chrono::seconds rest) {
    demand_.settle(name, tls::to_date(now_) + rest, tls::to_date(now_));
  }

  const TempFolder folder_;
  Board board_;
  Demand demand_{std::make_shared<tls::CertificateDirectory>(folder_.path(), 10, tls::FileRole::kManaged),
                 board_};
  WallTime now_ = WallClock::now();
  std::vector<std::string> reviews_;
  size_t woken_ = 0;
};

TEST_F(OnDemand, HandshakesShareOneReviewAndARefusalIsRemembered) {
  for (int i = 0; i < 3; ++i) EXPECT_EQ(find("a.test").status, Status::kLoading);
  settle("a.test", std::chrono::hours(6));
  EXPECT_EQ(woken_, 3U);
  EXPECT_EQ(find("a.test").status, Status::kKnown);
  EXPECT_EQ(reviews_.size(), 1U);
  now_ += std::chrono::seconds(61);
  EXPECT_EQ(find("a.test").status, Status::kLoading);
}

TEST_F(OnDemand, AValidCertificateServesDuringItsReviewAndAnExpiredOneWaits) {
  store({.names = {"valid.test"}});
  store({.names = {"expired.test"}, .lifetime = std::chrono::seconds(1)});
  EXPECT_NE(find("valid.test").credential, nullptr);
  EXPECT_EQ(find("expired.test").status, Status::kLoading);
  EXPECT_EQ(reviews_.size(), 2U);
}

TEST_F(OnDemand, WaitingHandshakesAreBounded) {
  find("a.test");
  for (size_t i = 1; i < Demand::kMostWaiters; ++i)
    ASSERT_EQ(demand_.find("a.test", now_, [this] { ++woken_; }).status, Status::kLoading);
  EXPECT_EQ(find("a.test").status, Status::kUnavailable);
  EXPECT_EQ(board_.questions(Board::Answer::kLimited), 1);
  demand_.close();
  EXPECT_EQ(woken_, Demand::kMostWaiters);
  EXPECT_EQ(find("b.test").status, Status::kKnown);
}

TEST_F(OnDemand, StrangersAreBoundedAndLeaveRoomForRenewals) {
  for (size_t i = 0; i < 2 * Demand::kMostReviews; ++i) find(fmt::format("n{}.test", i));
  EXPECT_GE(reviews_.size(), size_t{Demand::kStrangersAtOnce});
  EXPECT_LE(reviews_.size(), Demand::kMostReviews / 2);
  store({.names = {"site.test"}});
  find("site.test");
  EXPECT_EQ(reviews_.back(), "site.test");
}

}  // namespace
}  // namespace twostep::acme
