#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tls/policy/suite.h"

namespace twostep::tls {

/// Why a client got its suite.
enum class Reason : uint8_t {
  kClientPrefersAes,
  kClientPrefersChaCha,
  kOperatorRule,
  kServerLacksAes,
  kClientLacksChaCha,  // It leans that way but offers the draft at most.
  kServerOrder,        // The winning group left no choice of family.
  kNoSharedCipher,
};
inline constexpr size_t kReasonCount = 7;

/// The `reason` label in the metrics.
std::string_view name(Reason reason);

struct Choice {
  const Suite* suite = nullptr;  // Null with `kNoSharedCipher`.
  Family leaning = Family::kNone;
  Reason reason = Reason::kNoSharedCipher;

  bool operator==(const Choice&) const = default;
};

}  // namespace twostep::tls
