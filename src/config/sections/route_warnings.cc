#include <algorithm>

#include "base/text.h"
#include "config/sections/sections.h"
#include "config/tls_settings.h"
#include "http/url.h"

namespace twostep::config {
namespace {

// As many as browsers follow.
constexpr int kMostRedirects = 20;

bool is_under(std::string_view path, std::string_view prefix) {
  return path.starts_with(prefix) && (path.size() == prefix.size() || path[prefix.size()] == '/');
}

bool holds_a_family(const std::vector<Network>& networks) {
  return std::ranges::count(networks, Network::kAllV4) + std::ranges::count(networks, Network::kAllV6) != 0;
}

bool restricts(const std::vector<Network>& allow) { return !allow.empty() && !covers_everyone(allow); }

/// Whether `route` has its own word on what `guarded` has a rule for.
bool restates(const Route& route, const Route& guarded) {
  return guarded.allow.empty() ? route.has_address_rules() : !route.allow.empty();
}

/// The host patterns whose routes a request falls back on after those of `host`, in order.
std::vector<std::string> wider_patterns(std::string_view host) {
  if (host.empty()) return {};
  if (host.starts_with('*') || host.find('.') == std::string_view::npos) return {""};
  return {fmt::format("*{}", host.substr(host.find('.'))), ""};
}

/// Finds routes that are each valid, but that together fail open or cannot work.
class RouteReview {
 public:
  RouteReview(const Value& routes, const Listener& listener, const Config& top)
      : entries_(routes.items()), listener_(listener), top_(top) {
    for (const Route& route : listener.routes) {
      by_match_[route.host + route.path_prefix] = &route;
      if (route.strips()) stripping_by_host_[route.host].push_back(&route);
      if (route.has_address_rules()) guarded_by_host_[route.host].push_back(&route);
    }
  }

  void run() {
    for (const Route& route : listener_.routes) {
      if (route.has_address_rules()) check_addresses(route);
      if (!route.upstream) {
        check_redirect(route);
        continue;
      }
      check_shadowing(route);
      check_case_twins(route);
      if (route.strips()) check_stripping(route);
    }
  }

 private:
  const Value& entry(const Route& route) const { return entries_[&route - listener_.routes.data()]; }
  int line(const Route& route) const { return entry(route).at().line; }

  std::span<const Route* const> guarded(std::string_view host) const {
    const auto found = guarded_by_host_.find(host);
    return found != guarded_by_host_.end() ? found->second : std::span<const Route* const>();
  }

  /// The route that a plainly spelt request takes. Null for the listener's own upstream.
  const Route* find(const std::string& host, std::string_view path) const {
    std::vector<std::string> patterns = wider_patterns(host);
    patterns.insert(patterns.begin(), host);
    for (const std::string& pattern : patterns) {
      for (std::string_view prefix = path;; prefix = prefix.substr(0, prefix.rfind('/'))) {
        const auto found = by_match_.find(pattern + std::string(prefix));
        if (found != by_match_.end()) return found->second;
        if (prefix.empty()) break;
      }
    }
    return nullptr;
  }

  void check_addresses(const Route& route) const {
    if (covers_everyone(route.deny) || (route.deny.empty() && !restricts(route.allow))) return;
    const auto* local = std::get_if<Endpoint>(&listener_.address.address);
    const bool takes_proxy_header = !listener_.proxy_protocol_from.empty();
    const bool takes_forwarding = listener_.mode == Mode::kHttp && !top_.trusted_proxies.empty();
    if (local == nullptr && !takes_proxy_header) {
      return entry(route).warn(
          "clients on a Unix socket have no address for allow or deny to judge; add proxy_protocol to the "
          "listener, or remove the rule");
    }
    const auto warn_of_trust = [&](std::string_view key) {
      entry(route).warn(
          "{} lets anyone claim any address, and so pass this route's rules; list only your proxies", key);
    };
    if (takes_forwarding && holds_a_family(top_.trusted_proxies)) warn_of_trust("trusted_proxies");
    if (local != nullptr && holds_a_family(listener_.proxy_protocol_from))
      warn_of_trust("proxy_protocol.from");

    if (!route.allow.empty() || !holds_a_family(route.deny)) return;
    const bool denies_v4 = std::ranges::count(route.deny, Network::kAllV4) != 0;
    if (takes_proxy_header || takes_forwarding || listener_.address.both_families ||
        local->ip.is_v4() != denies_v4) {
      entry(route).warn("deny still lets {} clients in; write deny: all, or allow: [\"{}\"] if that is meant",
                        denies_v4 ? "IPv6" : "IPv4",
                        (denies_v4 ? Network::kAllV6 : Network::kAllV4).to_string());
    }
  }

  /// A host's own routes come first, whatever their prefixes.
  void check_shadowing(const Route& route) const {
    for (const std::string& pattern : wider_patterns(route.host)) {
      for (const Route* hidden : guarded(pattern)) {
        if (hidden->path_prefix.empty() || restates(route, *hidden)) continue;
        const bool takes_over = is_under(route.path_prefix, hidden->path_prefix) ||
                                find(route.host, hidden->path_prefix) == &route;
        if (!takes_over || !share_backend(route, *hidden, top_.upstreams)) continue;
        entry(route).warn(
            "on {0} this route comes before the one on line {1}, whose address rules then do not guard {2}; "
            "repeat them in a route for {0} and {2}, or write allow: all here if that is meant",
            route.host, line(*hidden), std::max(route.path_prefix, hidden->path_prefix));
      }
    }
  }

  void check_case_twins(const Route& route) const {
    for (const Route* twin : guarded(route.host)) {
      if (twin == &route || !equals_ignoring_case(twin->path_prefix, route.path_prefix)) continue;
      if (twin->allow == route.allow && twin->deny == route.deny) continue;
      entry(route).warn(
          "some backends take {} for {}, so the address rules on line {} apply here too; give both the same "
          "rules, or rename one",
          route.path_prefix, twin->path_prefix, line(*twin));
    }
  }

  /// Without its prefix, a request is one that the route for the whole site, or another that strips, could
  /// send.
  void check_stripping(const Route& route) const {
    const Route fallback{.upstream = listener_.upstream};
    const Route* found = find(route.host, "");
    const Route& site = found != nullptr ? *found : fallback;
    if (share_backend(route, site, top_.upstreams) && restricts(site.allow) && route.allow.empty()) {
      return entry(route).warn(
          "without {} every path of this backend can be reached, so allow on line {} applies here too; give "
          "this route its own allow, such as allow: all",
          route.path_prefix, line(site));
    }
    if (route.deny.empty() && !restricts(route.allow)) return;

    const auto opens_backend = [&](const Route* other) {
      return !restates(*other, route) && share_backend(route, *other, top_.upstreams);
    };
    const Route* open = opens_backend(&site) ? &site : nullptr;
    // Other stripping routes take on the rules of the whole site.
    if (open == nullptr && !share_backend(route, site, top_.upstreams)) {
      const std::vector<const Route*>& siblings = stripping_by_host_.at(route.host);
      if (const auto sibling = std::ranges::find_if(siblings, opens_backend); sibling != siblings.end())
        open = *sibling;
    }
    if (open == nullptr) return;
    entry(route).warn(
        "the same backend is open without {} through {}, so these address rules guard nothing; remove "
        "strip_prefix, or use an upstream with servers of its own",
        route.path_prefix,
        open != &fallback ? fmt::format("the route on line {}", line(*open)) : "the listener's upstream");
  }

  struct Location {
    std::string host;
    std::string path;
  };

  /// Where `route` sends a request for `from`, if that may be on this listener.
  std::optional<Location> follow(const Route& route, const Location& from) const {
    const auto path_of = [](const std::string& target) {
      return target.substr(0, target.find_first_of("?#"));
    };
    if (route.redirect.starts_with('/')) return Location{from.host, path_of(route.redirect)};

    const auto url = http::Url::parse(route.redirect);
    const auto* local = std::get_if<Endpoint>(&listener_.address.address);
    if (!url || !url->secure || local == nullptr || url->port != local->port) return std::nullopt;
    Location to{canonical_host(url->host), path_of(url->target)};
    if (route.redirects_whole_site())
      to.path = from.path.substr(route.strip_prefix ? route.path_prefix.size() : 0);
    const Route* next = find(to.host, to.path);
    const auto covers = [&](const tls::CredentialPtr& credential) { return credential->covers(to.host); };
    const bool served_here = (next != nullptr && !next->host.empty()) ||
                             std::ranges::any_of(listener_.tls->certificates->credentials, covers);
    return served_here ? std::optional(to) : std::nullopt;
  }

  bool loops(const Route& start) const {
    std::optional<Location> at = Location{start.host, start.path_prefix};
    const Route* route = &start;
    for (int hops = 0; hops < kMostRedirects; ++hops) {
      at = follow(*route, *at);
      route = at ? find(at->host, at->path) : nullptr;
      if (route == nullptr || route->upstream) return false;
    }
    return true;
  }

  void check_redirect(const Route& route) const {
    const std::string_view url = route.redirect;
    const auto starts_variable = [](char a, char b) {
      return (a == '$' && is_alphanumeric(b)) || (a == '%' && b == '[') || a == '{';
    };
    if (std::ranges::adjacent_find(url, starts_variable) != url.end()) {
      entry(route).warn(
          "{} is sent as it stands, since twostep has no variables; to keep the request's path and query, "
          "end "
          "the URL at its host, and for a real $ or {{ write %24 or %7B",
          quote(url));
    } else if (loops(route)) {
      entry(route).warn(
          "{} only leads to further redirects on this listener, for ever; redirect elsewhere, or add a route "
          "with an upstream for where it leads",
          quote(url));
    }
  }

  const std::vector<Value> entries_;
  const Listener& listener_;
  const Config& top_;
  StringMap<const Route*> by_match_;  // By host and prefix.
  StringMap<std::vector<const Route*>> guarded_by_host_;
  StringMap<std::vector<const Route*>> stripping_by_host_;
};

}  // namespace

void warn_of_route_mistakes(const Value& routes, const Listener& listener, const Config& top) {
  RouteReview(routes, listener, top).run();
}

}  // namespace twostep::config
