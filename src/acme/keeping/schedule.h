#pragma once

#include <cstdint>
#include <optional>

#include "acme/protocol/certificates.h"
#include "acme/storage/record.h"
#include "base/rate.h"

// When to order, when to ask for advice, and when to try again. The figures keep within Let's Encrypt's
// limits.
namespace twostep::acme {

/// Within the authority's window if there is one, and else with a third of its life left, or half of a short
/// one. Every instance gets the same answer.
Date renewal_time(const Leaf& leaf, const std::optional<RenewalWindow>& window);

/// How long to wait after the `count`th failure of a kind.
std::chrono::seconds back_off(Failure::Kind kind, unsigned count);

/// When the account may place a first order, and the change that placing one, or taking it back, makes.
Date next_first_order(const Pace& pace, const Rate& rate);
void count_first_orders(Pace& pace, const Rate& rate, int orders, Date now);

struct Plan {
  enum class Action : uint8_t { kOrder, kAskAdvice };

  Action action;
  Date due;
};

/// Stands for those settings whose correction can mend a failure.
struct Setup {
  uint64_t digest = 0;
  Date adopted;  // When this instance took them up.
};

/// Where one subject stands.
class Standing {
 public:
  /// Drops whatever `record` says of another certificate than `leaf`, so storing a certificate is all that it
  /// takes to end an order. A `setup` that is newer than a failure may end its wait.
  Standing(std::optional<Leaf> leaf, Record record, Setup setup);

  /// What comes next. Advice from before `advice_since` is asked for again.
  Plan plan(const Pace& pace, const Rate& rate, Date advice_since, Date now) const;

  /// For a certificate that has just arrived: holds it against the weekly limit from now, whatever its dates
  /// say.
  void note_issue(Date now);

  /// `other` is the challenge to try instead of one that failed, if there is one.
  void note_failure(const Failure& failure, std::optional<ChallengeType> other, Date now);

  /// Whether an order would count against the account's limit. A renewal does not, nor one that is already
  /// open.
  bool needs_first_order() const { return !leaf_ && !record_.order; }
  std::optional<Date> renews() const;

  const std::optional<Leaf>& leaf() const { return leaf_; }
  Record& record() { return record_; }
  const Record& record() const { return record_; }

 private:
  std::optional<Leaf> leaf_;
  Record record_;
  Setup setup_;
};

}  // namespace twostep::acme
