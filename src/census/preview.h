#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "census/document.h"

namespace twostep::census {

/// In the order in which they matter.
enum class Verdict : uint8_t { kRefused, kChanged, kAdmitted, kUnknown, kUnchanged, kStillRefused };
inline constexpr std::array kVerdicts = {Verdict::kRefused, Verdict::kChanged,   Verdict::kAdmitted,
                                         Verdict::kUnknown, Verdict::kUnchanged, Verdict::kStillRefused};

std::string_view name(Verdict verdict);

/// What a new configuration would do to one kind.
struct Finding {
  std::string listener;
  tls::Offer offer;
  std::string user_agent;
  uint64_t handshakes = 0;
  Verdict verdict = Verdict::kUnknown;
  const tls::Suite* was = nullptr;    // Null for a refusal.
  const tls::Suite* suite = nullptr;  // Null too if it is unknown.
  std::optional<tls::Failure> failure;
  std::string detail;
  std::string remedy;
};

/// The findings for one server or many.
class Preview {
 public:
  /// Judges a kind, and adds it to any like it.
  void add(const Sighting& seen, const Forecaster& forecaster);
  void add_left_out(uint64_t handshakes) { left_out_ += handshakes; }

  /// By verdict, and then heaviest first.
  std::vector<Finding> findings() const;

  uint64_t handshakes() const;
  /// Those that were left out are unknown.
  uint64_t handshakes(Verdict verdict) const;
  uint64_t left_out() const { return left_out_; }

 private:
  using Likeness = std::tuple<std::string, tls::Offer, const tls::Suite*, const tls::Suite*, std::string>;

  std::map<Likeness, Finding> findings_;
  uint64_t left_out_ = 0;
};

}  // namespace twostep::census
