#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "base/time.h"

namespace twostep::upstream {

/// Whether one server is worth trying. Shared by all workers, which only read it while all is well.
class Health {
 public:
  enum class Standing : uint8_t {
    kUp,
    kSuspect,  // Requests failed on it lately. It is used only when nothing better is left.
    kDown,     // It fails its health check, and gets no request.
  };

  Standing standing(Instant now) const;

  /// Whether the latest evidence is good. A suspect stays unhealthy until it has answered again.
  bool healthy() const {
    return !fails_checks() && (strikes_.load(kRelaxed) < kStrikesToSuspect || on_probation_.load(kRelaxed));
  }

  /// Whether it is healthy by evidence, and not just because nothing has tried it yet.
  bool proven() const { return has_worked_.load(kRelaxed) && healthy(); }

  /// `healthy()`, if it has changed since this last returned it. Only one thread is told.
  std::optional<bool> take_change();

  /// Notes a request that failed. One that could not connect is proof enough; others take three in a row.
  void note_failure(Instant now, bool could_not_connect);
  void note_success();

  /// Whether the latest failure was to connect.
  bool unreachable() const { return unreachable_.load(kRelaxed); }

  /// Notes that a suspect has passed a probe. It keeps its strikes until it has answered a request.
  void note_sign_of_life();

  /// Notes a health check. Two failures in a row take the server down, and one success brings it back.
  void note_check(bool passed);

  /// What one process hands to the next.
  struct Record {
    uint32_t strikes = 0;
    uint32_t failed_checks = 0;
    bool unreachable = false;
  };
  Record record() const { return {strikes_.load(kRelaxed), failed_checks_.load(kRelaxed), unreachable()}; }
  void restore(const Record& record, Instant now);

  /// For a server that is no longer checked.
  void forget_checks() { failed_checks_.store(0, kRelaxed); }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  static constexpr uint32_t kStrikesToSuspect = 3;

  void set_strikes(uint32_t strikes, Instant now);
  bool fails_checks() const { return failed_checks_.load(kRelaxed) >= 2; }

  // Workers may race on these. A lost update costs at most one more try.
  std::atomic<uint32_t> strikes_ = 0;
  std::atomic<Instant> suspect_until_{};
  std::atomic<uint32_t> failed_checks_ = 0;
  std::atomic<bool> unreachable_ = false;
  std::atomic<bool> on_probation_ = false;
  std::atomic<bool> has_worked_ = false;
  std::atomic<bool> reported_healthy_ = true;
};

}  // namespace twostep::upstream
