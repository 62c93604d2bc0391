#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "tls/policy/policy.h"

// Client certificates, which come after the hello and so differ within a kind.
namespace twostep::census {

/// What a policy wants.
enum class Demand : uint8_t { kOff, kOptional, kRequired };
inline constexpr std::array kDemands = {Demand::kOff, Demand::kOptional, Demand::kRequired};

inline std::string_view name(Demand demand) {
  return demand == Demand::kOff ? "off" : demand == Demand::kOptional ? "optional" : "required";
}

inline Demand demand_of(const tls::Policy& policy) {
  if (!policy.client_auth) return Demand::kOff;
  return policy.client_auth->required ? Demand::kRequired : Demand::kOptional;
}

/// What a client that was asked had to show.
enum class Showing : uint8_t { kGood, kNone, kBad };
inline constexpr std::array kShowings = {Showing::kGood, Showing::kNone, Showing::kBad};

inline std::string_view name(Showing showing) {
  return showing == Showing::kGood ? "good" : showing == Showing::kNone ? "none" : "bad";
}

/// Handshakes by `Showing`.
class Showings {
 public:
  uint64_t& operator[](Showing showing) { return counts_[static_cast<size_t>(showing)]; }
  uint64_t operator[](Showing showing) const { return counts_[static_cast<size_t>(showing)]; }

 private:
  std::array<uint64_t, kShowings.size()> counts_{};
};

}  // namespace twostep::census
