#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "acme/storage/record.h"

namespace twostep::acme {

/// How one name fares.
struct Notice {
  std::string name;
  std::optional<Date> expires;
  std::optional<Date> renews;
  std::optional<Setback> setback;
};

/// Counts of what has happened, and the last failures of names on demand. It outlasts reloads. Thread-safe.
class Board {
 public:
  enum class Outcome : uint8_t { kIssued, kFailed };
  enum class Answer : uint8_t { kApproved, kDenied, kError, kLimited };

  void count_order(bool listed, Outcome outcome) { ++orders_[listed][static_cast<size_t>(outcome)]; }
  void count_question(Answer answer) { ++questions_[static_cast<size_t>(answer)]; }

  int64_t orders(bool listed, Outcome outcome) const { return orders_[listed][static_cast<size_t>(outcome)]; }
  int64_t questions(Answer answer) const { return questions_[static_cast<size_t>(answer)]; }

  /// Replaces any notice for that name. One without a setback only removes it.
  void post(Notice notice) {
    constexpr size_t kMostNotices = 20;
    const std::scoped_lock lock(mutex_);
    std::erase_if(failures_, [&](const Notice& other) { return other.name == notice.name; });
    if (notice.setback) failures_.push_front(std::move(notice));
    if (failures_.size() > kMostNotices) failures_.pop_back();
  }

  /// The latest first.
  std::vector<Notice> failures() const {
    const std::scoped_lock lock(mutex_);
    return {failures_.begin(), failures_.end()};
  }

 private:
  std::array<std::array<std::atomic<int64_t>, 2>, 2> orders_{};
  std::array<std::atomic<int64_t>, 4> questions_{};

  mutable std::mutex mutex_;
  std::deque<Notice> failures_;
};

}  // namespace twostep::acme
