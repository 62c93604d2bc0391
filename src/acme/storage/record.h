#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "acme/protocol/issuance.h"
#include "acme/protocol/renewal_query.h"

namespace twostep::acme {

inline int64_t unix_time(Date date) { return date.time_since_epoch().count(); }

/// The failures since a subject last got a certificate.
struct Setback {
  unsigned count() const { return counts[0] + counts[1] + counts[2]; }
  bool operator==(const Setback&) const = default;

  std::array<unsigned, 3> counts{};  // By `Failure::Kind`.
  std::string error;                 // These three are the last failure's.
  std::string cause;
  Date failed;
  Date retry;
  /// The settings under which it failed, if other settings are a reason to try again at once.
  std::optional<uint64_t> settings;
};

/// All that is remembered about one subject, apart from its certificate.
struct Record {
  /// Whatever is damaged or missing has its default.
  static Record parse(std::string_view text);
  std::string to_text() const;

  bool operator==(const Record&) const = default;

  uint64_t fingerprint = 0;  // Of the certificate that the next three are about; 0 for none.
  Advice advice;
  std::optional<OpenOrder> order;
  std::optional<Setback> setback;

  std::optional<ChallengeType> challenge;  // The one to try first.
  std::vector<Date> recent;                // Until when each of the last certificates counts as recent.
};

/// How fast one account may go on, for all its names together.
struct Pace {
  static Pace parse(std::string_view text);
  std::string to_text() const;

  /// When the allowance of first orders will be whole again.
  std::chrono::sys_time<std::chrono::milliseconds> refilled;
  Date quiet_until;  // The authority has asked to be left alone until then.
};

}  // namespace twostep::acme
