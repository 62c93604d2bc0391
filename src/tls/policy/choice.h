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
  kServerLacksAes,
  kClientLacksChaCha,  // It leans that way but offers only the draft.
  kServerOrder,        // The winning group left no choice of family.
  kNoSharedCipher,
};
inline constexpr size_t kReasonCount = 6;

/// The `reason` label in the metrics.
std::string_view name(Reason reason);

/// The same as a sentence.
std::string_view describe(Reason reason);

struct Choice {
  const Suite* suite = nullptr;  // Null with `kNoSharedCipher`.
  Family leaning = Family::kNone;
  Reason reason = Reason::kNoSharedCipher;
};

}  // namespace twostep::tls
