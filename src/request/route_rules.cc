#include "request/route_rules.h"

#include <algorithm>

#include "request/forwarding.h"
#include "request/routing/path.h"

namespace twostep::proxy {
namespace {

bool includes(std::span<const Network> networks, const std::optional<IpAddress>& client) {
  return client ? any_contains(networks, *client) : covers_everyone(networks);
}

const std::string* value_set_for(const config::HeaderRules& rules, std::string_view name) {
  const auto found =
      std::ranges::find_if(rules.set, [name](const auto& rule) { return http::same_name(rule.first, name); });
  return found != rules.set.end() ? &found->second : nullptr;
}

void drop_clients_copy(const std::string& name, config::Route& route) {
  if (!is_generated(name)) route.request_headers.remove.push_back(name);
}

/// False if the two cannot both hold.
bool add_rules(const Rival& rival, config::Route& route) {
  if (const auto limit = rival.route->max_body)
    route.max_body = std::min(*limit, route.max_body.value_or(*limit));
  for (const auto& [name, value] : rival.route->request_headers.set) {
    const std::string* own = value_set_for(route.request_headers, name);
    if (own != nullptr && *own == value) continue;
    // The value may be a privilege, which the backend's other reading of the path must not get.
    if (rival.kind != Rival::Kind::kOtherBackend) return false;
    if (own == nullptr) drop_clients_copy(name, route);
  }
  return true;
}

/// Every request of the route is in question, so where the operator has given it a rule, that one counts.
void add_defaults(const config::Route& site, config::Route& route) {
  if (!route.max_body) route.max_body = site.max_body;
  for (const auto& [name, value] : site.request_headers.set) {
    if (http::same_name(name, "host") || value_set_for(route.request_headers, name) != nullptr) continue;
    // The values are meant for the clients that `site` allows.
    if (route.allow.empty() || site.allow.empty()) {
      route.request_headers.set.emplace_back(name, value);
    } else {
      drop_clients_copy(name, route);
    }
  }
}

}  // namespace

bool admits(const config::Route& route, const std::optional<IpAddress>& client) {
  return !includes(route.deny, client) && (route.allow.empty() || includes(route.allow, client));
}

http::Parsed<std::unique_ptr<const config::Route>> reconcile(const config::Route& route,
                                                             std::span<const Rival> rivals,
                                                             const std::optional<IpAddress>& client) {
  for (const Rival& rival : rivals) {
    const bool overridden = rival.kind == Rival::Kind::kWholeBackend && !route.allow.empty();
    if (overridden ? includes(rival.route->deny, client) : !admits(*rival.route, client))
      return http::refuse("", 403);
  }
  auto merged = std::make_unique<config::Route>(route);
  for (const Rival& rival : rivals) {
    if (rival.kind == Rival::Kind::kWholeBackend) {
      add_defaults(*rival.route, *merged);
    } else if (!add_rules(rival, *merged)) {
      return http::refuse(kAmbiguousPath);
    }
    std::ranges::copy(rival.route->request_headers.remove,
                      std::back_inserter(merged->request_headers.remove));
  }
  return merged;
}

}  // namespace twostep::proxy
