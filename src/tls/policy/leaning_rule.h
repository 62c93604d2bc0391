#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.h"
#include "tls/policy/fingerprint.h"
#include "tls/policy/suite.h"

namespace twostep::tls {

/// An entry of `tls.leanings`: the operator's word on what some clients run fastest. An empty condition holds
/// for every client.
struct LeaningRule {
  Family leaning = Family::kNone;
  std::vector<Network> networks;
  std::vector<std::string> names;  // Canonical host names or "*.name".
  std::vector<Fingerprint> fingerprints;

  bool holds_for_every_address() const;
  bool holds_for_address(const std::optional<IpAddress>& address) const;
  bool holds_for_name(std::string_view server_name) const;
  bool holds_for_hello(const Offer& offer, const Fingerprint& own) const;
};

/// The rule that a client has met.
struct Ruling {
  size_t entry = 0;
  Family leaning = Family::kNone;
};

/// By the first of `rules` whose conditions all hold.
std::optional<Ruling> find_ruling(std::span<const LeaningRule> rules, const std::optional<IpAddress>& address,
                                  std::string_view server_name, const Offer& offer, const Fingerprint& own);

}  // namespace twostep::tls
