#include "acme/keeping/schedule.h"

#include <algorithm>
#include <array>

namespace twostep::acme {
namespace {

using namespace std::chrono_literals;
using std::chrono::seconds;

/// Of the five certificates that a name may have in a week, one is left for the operator.
constexpr size_t kMostRecentCertificates = 4;

/// An order that has brought nothing for this long is given up, whatever the authority says of it.
constexpr std::chrono::days kLongestOrder(1);

Date eighths_through(const Leaf& leaf, int eighths) { return leaf.not_before + leaf.life() * eighths / 8; }

Date recent_until(const Leaf& leaf, Date issued) {
  return issued + std::min<seconds>(std::chrono::weeks(1), (leaf.not_after - issued) * 7 / 8);
}

std::chrono::milliseconds order_interval(const Rate& rate) {
  return std::chrono::ceil<std::chrono::milliseconds>(rate.per / rate.requests);
}

}  // namespace

Date renewal_time(const Leaf& leaf, const std::optional<RenewalWindow>& window) {
  if (!window) return leaf.not_after - leaf.life() / (leaf.life() < std::chrono::days(10) ? 2 : 3);
  // The late part of a wide window would leave no time to try again.
  const Date end = std::min(window->end, std::max(window->start, eighths_through(leaf, 6)));
  const auto choices = static_cast<uint64_t>((end - window->start).count()) + 1;
  return std::min(window->start + seconds(leaf.fingerprint % choices), eighths_through(leaf, 7));
}

seconds back_off(Failure::Kind kind, unsigned count) {
  // No hour holds five of these.
  constexpr std::array<seconds, 6> kAfterValidation = {10s, 1min, 10min, 50min, 2h, 6h};
  const unsigned earlier = std::clamp(count, 1U, 12U) - 1;
  switch (kind) {
    case Failure::Kind::kOutage: return std::min<seconds>(1s * (1 << earlier), 15min);
    case Failure::Kind::kRefusal: return std::min<seconds>(10s * (1 << 2 * earlier), 6h);
    case Failure::Kind::kValidation: break;
  }
  return kAfterValidation[std::min<size_t>(earlier, kAfterValidation.size() - 1)];
}

Date next_first_order(const Pace& pace, const Rate& rate) {
  return std::chrono::ceil<seconds>(pace.refilled - order_interval(rate) * (rate.burst - 1));
}

void count_first_orders(Pace& pace, const Rate& rate, int orders, Date now) {
  pace.refilled = std::max<decltype(pace.refilled)>(pace.refilled, now) + order_interval(rate) * orders;
}

Standing::Standing(std::optional<Leaf> leaf, Record record, Setup setup)
    : leaf_(std::move(leaf)), record_(std::move(record)), setup_(setup) {
  if (const uint64_t fingerprint = leaf_ ? leaf_->fingerprint : 0; record_.fingerprint != fingerprint) {
    record_ = {
        .fingerprint = fingerprint, .challenge = record_.challenge, .recent = std::move(record_.recent)};
    if (leaf_) record_.recent.push_back(recent_until(*leaf_, leaf_->not_before));
  }
  if (record_.recent.size() > kMostRecentCertificates)
    record_.recent.erase(record_.recent.begin(), record_.recent.end() - kMostRecentCertificates);
  // A later failure is that of another instance. Two with different settings would end each other's waits for
  // ever.
  std::optional<Setback>& setback = record_.setback;
  if (setback && setback->settings.value_or(setup.digest) != setup.digest && setback->failed <= setup.adopted)
    setback->retry = {};
}

std::optional<Date> Standing::renews() const {
  return leaf_ ? std::optional(renewal_time(*leaf_, record_.advice.window)) : std::nullopt;
}

Plan Standing::plan(const Pace& pace, const Rate& rate, Date advice_since, Date now) const {
  Date order = std::max(renews().value_or(Date()), pace.quiet_until);
  if (record_.setback) order = std::max(order, record_.setback->retry);
  if (record_.recent.size() == kMostRecentCertificates)
    order = std::max(order, std::ranges::min(record_.recent));
  if (needs_first_order()) order = std::max(order, next_first_order(pace, rate));

  const Advice& advice = record_.advice;
  const Date ask = std::max(
      advice.asked < advice_since ? advice.asked + RenewalQuery::kShortestInterval : advice.ask_again,
      pace.quiet_until);
  // RFC 9773 §4.3: nobody asks about an expired certificate.
  if (leaf_ && std::max(ask, now) < std::min(order, leaf_->not_after)) return {Plan::Action::kAskAdvice, ask};
  return {Plan::Action::kOrder, order};
}

// One that is backdated, or that meets a fast clock, may be due as it arrives, and so would each that
// follows.
void Standing::note_issue(Date now) {
  if (leaf_ && !record_.recent.empty()) record_.recent.back() = recent_until(*leaf_, now);
}

void Standing::note_failure(const Failure& failure, std::optional<ChallengeType> other, Date now) {
  Setback& setback = record_.setback ? *record_.setback : record_.setback.emplace();
  const unsigned count = ++setback.counts[static_cast<size_t>(failure.kind)];
  const bool validation = failure.kind == Failure::Kind::kValidation;
  if (validation && other) record_.challenge = other;
  const seconds wait = validation && other && count == 1 ? 0s : back_off(failure.kind, count);

  setback.error = failure.error;
  setback.cause = failure.cause;
  setback.failed = now;
  setback.retry = std::max(now + wait, failure.earliest_retry().value_or(now));
  setback.settings = validation || failure.retry_after ? std::nullopt : std::optional(setup_.digest);
  if (record_.order && now - record_.order->placed > kLongestOrder) record_.order.reset();
}

}  // namespace twostep::acme
