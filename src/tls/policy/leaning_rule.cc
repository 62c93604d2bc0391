#include "tls/policy/leaning_rule.h"

#include <algorithm>

#include "base/host_map.h"

namespace twostep::tls {

bool LeaningRule::holds_for_every_address() const { return networks.empty() || covers_everyone(networks); }

bool LeaningRule::holds_for_address(const std::optional<IpAddress>& address) const {
  return holds_for_every_address() || (address && any_contains(networks, *address));
}

bool LeaningRule::holds_for_name(std::string_view server_name) const {
  return names.empty() || any_stands_for(names, server_name);
}

bool LeaningRule::holds_for_hello(const Offer& offer, const Fingerprint& own) const {
  return fingerprints.empty() || std::ranges::any_of(fingerprints, [&](const Fingerprint& listed) {
           return listed.matches(offer, own);
         });
}

std::optional<Ruling> find_ruling(std::span<const LeaningRule> rules, const std::optional<IpAddress>& address,
                                  std::string_view server_name, const Offer& offer, const Fingerprint& own) {
  for (size_t entry = 0; entry < rules.size(); ++entry) {
    const LeaningRule& rule = rules[entry];
    if (rule.holds_for_address(address) && rule.holds_for_name(server_name) &&
        rule.holds_for_hello(offer, own))
      return Ruling{entry, rule.leaning};
  }
  return std::nullopt;
}

}  // namespace twostep::tls
