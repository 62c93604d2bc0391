#include "acme/serving/demand.h"

#include <algorithm>
#include <utility>

#include "acme/subject.h"
#include "config/addresses.h"

namespace twostep::acme {
namespace {

constexpr size_t kRememberedStrangers = 32'768;

/// Long enough that the handshakes which a review wakes do not start another.
constexpr std::chrono::seconds kShortestRest(2);
/// Another instance, or the operator, may help a name along sooner than its record says.
constexpr std::chrono::seconds kLongestRestOfStranger(60);

}  // namespace

Demand::Demand(std::shared_ptr<tls::CertificateDirectory> stored, Board& board)
    : stored_(std::move(stored)),
      board_(board),
      sites_(stored_->cache_size()),
      strangers_(kRememberedStrangers) {}

void Demand::open(Review review) {
  const std::scoped_lock lock(mutex_);
  review_ = std::move(review);
}

void Demand::close() {
  std::unique_lock lock(mutex_);
  review_ = nullptr;
  waiter_count_ = 0;
  const StringMap<Waiters> abandoned = std::exchange(reviews_, {});
  lock.unlock();
  for (const auto& [name, waiters] : abandoned) {
    for (const auto& wake : waiters) wake();
  }
}

tls::Lookup Demand::find(std::string_view name, WallTime now, const std::function<void()>& wake) {
  using enum tls::Lookup::Status;
  if (!config::is_public_name(name)) return {};
  tls::Lookup stored = stored_->find(file_stem(name), now, wake);
  if (stored.status != kKnown) return stored;
  const bool has_certificate = stored.credential != nullptr;

  const std::scoped_lock lock(mutex_);
  const Date* rests_until = (has_certificate ? sites_ : strangers_).use(name);
  if (!review_ || (rests_until != nullptr && tls::to_date(now) < *rests_until)) return stored;
  Waiters* waiters = join_review(name, has_certificate);
  if (has_certificate && tls::to_date(now) <= stored.credential->not_after()) return stored;
  if (waiters == nullptr || waiter_count_ == kMostWaiters) {
    board_.count_question(Board::Answer::kLimited);
    return {.status = kUnavailable};
  }
  waiters->push_back(wake);
  ++waiter_count_;
  return {.status = kLoading};
}

Demand::Waiters* Demand::join_review(std::string_view name, bool has_certificate) {
  if (const auto found = reviews_.find(name); found != reviews_.end()) return &found->second;
  // Strangers may fill only half, so that they cannot keep a site from its renewal.
  if (reviews_.size() >= (has_certificate ? kMostReviews : kMostReviews / 2)) return nullptr;
  if (!has_certificate && !stranger_reviews_.take(Clock::now())) return nullptr;
  auto& [key, waiters] = *reviews_.try_emplace(std::string(name)).first;
  review_(key);
  return &waiters;
}

void Demand::settle(const std::string& name, Date until, Date now) {
  until = std::max(until, now + kShortestRest);
  // As `find` will judge it, or the handshakes that are woken would find no rest, and start another review.
  const bool has_certificate = stored_->holds(file_stem(name));
  std::unique_lock lock(mutex_);
  if (has_certificate) {
    sites_.put(name, until);
  } else {
    strangers_.put(name, std::min(until, now + kLongestRestOfStranger));
  }
  const auto review = reviews_.extract(name);
  if (!review) return;
  waiter_count_ -= review.mapped().size();
  lock.unlock();
  for (const auto& wake : review.mapped()) wake();
}

}  // namespace twostep::acme
