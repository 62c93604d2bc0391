#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "acme/protocol/messages.h"

namespace twostep::acme {

/// Why an attempt brought no certificate.
struct Failure {
  /// By what it costs to try again.
  enum class Kind : uint8_t {
    kOutage,      // Nothing: the authority did not do its part.
    kRefusal,     // Little, but the answer will be the same until something changes.
    kValidation,  // One of the few failures an hour that authorities allow a name.
  };

  static Failure unreachable(std::string_view url, std::string_view why);
  static Failure unreadable(std::string_view url, std::string_view why);
  static Failure refused(const Problem& problem, Kind kind = Kind::kRefusal);
  static Failure invalid(const Challenge& challenge);

  /// A second after `retry_after`, which was counted from a time that was rounded down.
  std::optional<Date> earliest_retry() const {
    return retry_after ? std::optional(*retry_after + std::chrono::seconds(1)) : std::nullopt;
  }

  Kind kind = Kind::kOutage;
  std::string error;                // In the authority's words, if it had any.
  std::string cause;                // The likely one, and its remedy. May be empty.
  std::optional<Date> retry_after;  // As the authority asked.
  bool concerns_all_names = false;
};

}  // namespace twostep::acme
