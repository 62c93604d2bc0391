#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace twostep::census {

inline constexpr size_t kMostUserAgentBytes = 64;

/// The `product/version` tokens of a User-Agent (RFC 9110 §10.1.5), as many as fit. Its comments, which can
/// name a device or a person, are left out.
std::string product_tokens(std::string_view user_agent);

/// Finds the name that most votes are for, in constant space (Boyer and Moore), so one impostor renames
/// nothing.
class Poll {
 public:
  void vote(std::string_view name, uint64_t votes = 1);
  void add(const Poll& other) { vote(other.leader_, other.lead_); }

  /// Empty before any vote.
  const std::string& leader() const { return leader_; }

 private:
  std::string leader_;
  uint64_t lead_ = 0;
};

}  // namespace twostep::census
