#include "upstream/health.h"

#include <algorithm>

namespace twostep::upstream {
namespace {

// A suspect rests for 1, 2, 4 and then 8 seconds between tries.
constexpr uint32_t kMostDoublings = 3;

}  // namespace

Health::Standing Health::standing(Instant now) const {
  if (fails_checks()) return Standing::kDown;
  return now < suspect_until_.load(kRelaxed) ? Standing::kSuspect : Standing::kUp;
}

void Health::note_failure(Instant now, bool could_not_connect) {
  // All that was in flight fails together, and is one piece of evidence.
  if (now < suspect_until_.load(kRelaxed)) return;
  unreachable_.store(could_not_connect, kRelaxed);
  on_probation_.store(false, kRelaxed);
  set_strikes(std::max(strikes_.load(kRelaxed) + 1, could_not_connect ? kStrikesToSuspect : 1), now);
}

void Health::set_strikes(uint32_t strikes, Instant now) {
  strikes = std::min(strikes, kStrikesToSuspect + kMostDoublings);
  strikes_.store(strikes, kRelaxed);
  if (strikes < kStrikesToSuspect) return;
  suspect_until_.store(now + std::chrono::seconds(1 << (strikes - kStrikesToSuspect)), kRelaxed);
}

void Health::restore(const Record& record, Instant now) {
  set_strikes(record.strikes, now);
  failed_checks_.store(record.failed_checks, kRelaxed);
  unreachable_.store(record.unreachable, kRelaxed);
  reported_healthy_.store(healthy(), kRelaxed);
}

void Health::note_sign_of_life() {
  has_worked_.store(true, kRelaxed);
  on_probation_.store(true, kRelaxed);
}

void Health::note_success() {
  if (!has_worked_.load(kRelaxed)) has_worked_.store(true, kRelaxed);
  if (strikes_.load(kRelaxed) == 0) return;
  strikes_.store(0, kRelaxed);
  suspect_until_.store({}, kRelaxed);
}

void Health::note_check(bool passed) {
  failed_checks_.store(passed ? 0 : std::min(failed_checks_.load(kRelaxed) + 1, 2U), kRelaxed);
  if (passed) note_success();
}

std::optional<bool> Health::take_change() {
  const bool is_healthy = healthy();
  // Reading first keeps the cache line shared while nothing changes.
  const bool changed = reported_healthy_.load(kRelaxed) != is_healthy &&
                       reported_healthy_.exchange(is_healthy, kRelaxed) != is_healthy;
  return changed ? std::optional(is_healthy) : std::nullopt;
}

}  // namespace twostep::upstream
