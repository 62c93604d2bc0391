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

/// One of the methods that a route takes.
std::string_view some_method(const Route& route) {
  return route.methods.empty() ? std::string_view("GET") : route.methods.front();
}

/// Whether some backend would take the path of one route for that of the other.
bool are_twins(const Route& a, const Route& b) {
  const auto bare = [](std::string_view path) { return path.substr(0, path.find_last_not_of('/') + 1); };
  return a.is_exact() == b.is_exact() && a.path_or_prefix() != b.path_or_prefix() &&
         equals_ignoring_case(bare(a.path_or_prefix()), bare(b.path_or_prefix()));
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
  RouteReview(const Value& routes, const Value& defaults, const Listener& listener, const Config& top)
      : entries_(routes.items()), listener_(listener), top_(top) {
    entries_.push_back(defaults);  // For the route that they give the listener's upstream.
    for (const Route& route : listener.routes) {
      for (const std::string& host : route.host_patterns()) {
        (route.is_exact() ? by_path_ : by_prefix_)[host + route.path_or_prefix()].push_back(&route);
        if (route.strips()) stripping_by_host_[host].push_back(&route);
        if (route.has_address_rules()) guarded_by_host_[host].push_back(&route);
        if (route.auth) with_auth_by_host_[host].push_back(&route);
      }
    }
  }

  void run() {
    for (const Route& route : listener_.routes) {
      if (route.has_address_rules()) check_addresses(route);
      for (const std::string& host : route.host_patterns()) {
        if (route.auth && route.auth->sign_in) check_sign_in(host, route);
        if (route.upstream) {
          check_shadowing(host, route);
          check_twins(host, route);
          if (route.strips()) check_stripping(host, route);
          if (route.strips() && route.auth) check_stripped_auth(host, route);
        } else if (!route.respond) {
          check_redirect(host, route);
        }
      }
    }
  }

 private:
  using RoutesByMatch = StringMap<std::vector<const Route*>>;

  const Value& entry(const Route& route) const { return entries_[&route - listener_.routes.data()]; }

  /// Where `other` stands, for a message about `route`.
  std::string line(const Route& route, const Route& other) const {
    return entry(route).line_of(entry(other).at());
  }

  std::span<const Route* const> guarded(std::string_view host) const {
    const auto found = guarded_by_host_.find(host);
    return found != guarded_by_host_.end() ? found->second : std::span<const Route* const>();
  }

  static const Route* pick(const RoutesByMatch& routes, const std::string& match, std::string_view method) {
    const auto found = routes.find(match);
    if (found == routes.end()) return nullptr;
    const Route* best = nullptr;
    for (const Route* route : found->second) {
      if (route->takes(method) && (best == nullptr || best->methods.empty())) best = route;
    }
    return best;
  }

  /// The route that a plainly spelt request takes. Null for the listener's own upstream. An empty path stands
  /// for one that no route names.
  const Route* find(const std::string& host, std::string_view path, std::string_view method) const {
    std::vector<std::string> patterns = wider_patterns(host);
    patterns.insert(patterns.begin(), host);
    for (const std::string& pattern : patterns) {
      if (const Route* exact = pick(by_path_, pattern + std::string(path), method)) return exact;
      for (std::string_view prefix = path;; prefix = prefix.substr(0, prefix.rfind('/'))) {
        if (const Route* route = pick(by_prefix_, pattern + std::string(prefix), method)) return route;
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

  /// Whether on `host`, `route` takes requests to the same backend from `hidden`, which is for a wider
  /// pattern. A host's own routes come first, whatever their prefixes.
  bool shadows(const std::string& host, const Route& route, const Route& hidden) const {
    const std::string& path = hidden.path_or_prefix();
    if (path.empty() || std::ranges::count(hidden.hosts, host) != 0) return false;
    const bool takes_over = (!hidden.is_exact() && is_under(route.path_or_prefix(), path)) ||
                            find(host, path, some_method(route.methods.empty() ? hidden : route)) == &route;
    return takes_over && share_backend(route, hidden, top_.upstreams);
  }

  void check_shadowing(const std::string& host, const Route& route) const {
    for (const std::string& pattern : wider_patterns(host)) {
      for (const Route* hidden : guarded(pattern)) {
        if (restates(route, *hidden) || !shadows(host, route, *hidden)) continue;
        entry(route).warn(
            "on {0} this route comes before the one on {1}, whose address rules then do not guard {2}; "
            "repeat them in a route for {0} and {2}, or write allow: all here if that is meant",
            host, line(route, *hidden), std::max(route.path_or_prefix(), hidden->path_or_prefix()));
      }
      const auto authenticated = with_auth_by_host_.find(pattern);
      if (route.states_auth() || authenticated == with_auth_by_host_.end()) continue;
      for (const Route* hidden : authenticated->second) {
        if (!shadows(host, route, *hidden)) continue;
        entry(route).warn(
            "on {0} this route comes before the one on {1}, whose auth then does not guard {2}; repeat it in "
            "a route for {0} and {2}, or write auth: off here if that is meant",
            host, line(route, *hidden), std::max(route.path_or_prefix(), hidden->path_or_prefix()));
      }
    }
  }

  void check_sign_in(const std::string& host, const Route& route) const {
    const Template& url = *route.auth->sign_in;
    const std::string_view start = url.literal_start();
    const std::string_view path = start.substr(0, start.find_first_of("?#"));
    if (!path.starts_with('/') || (path == start && !url.is_literal())) return;
    const Route* page = find(host, path, "GET");
    if (page == nullptr || !page->auth || page->auth->sign_in != url) return;
    entry(*page).warn(
        "the sign-in page {} needs a login too, so browsers are redirected for ever; give it a route with "
        "auth: off",
        path);
  }

  void check_stripped_auth(const std::string& host, const Route& route) const {
    const Route fallback{.upstream = listener_.upstream};
    const Route* found = find(host, "", some_method(route));
    const Route& site = found != nullptr ? *found : fallback;
    if (site.states_auth() || !share_backend(route, site, top_.upstreams)) return;
    entry(route).warn(
        "the same backend is open without {}, so this auth guards nothing; remove strip_prefix, or give the "
        "whole site a route with auth, or with auth: off if that is meant",
        route.path_prefix);
  }

  void check_twins(const std::string& host, const Route& route) const {
    for (const Route* twin : guarded(host)) {
      if (!are_twins(route, *twin) || (twin->allow == route.allow && twin->deny == route.deny)) continue;
      entry(route).warn(
          "some backends take {} for {}, so the address rules on {} apply here too; give both the same "
          "rules, or rename one",
          route.path_or_prefix(), twin->path_or_prefix(), line(route, *twin));
    }
  }

  /// Without its prefix, a request is one that the route for the whole site, or another that strips, could
  /// send.
  void check_stripping(const std::string& host, const Route& route) const {
    const Route fallback{.upstream = listener_.upstream};
    const Route* found = find(host, "", some_method(route));
    const Route& site = found != nullptr ? *found : fallback;
    if (share_backend(route, site, top_.upstreams) && restricts(site.allow) && route.allow.empty()) {
      return entry(route).warn(
          "without {} every path of this backend can be reached, so allow on {} applies here too; give "
          "this route its own allow, such as allow: all",
          route.path_prefix, line(route, site));
    }
    // Where the site's limit is a default, a route can lack it only by `off`.
    const bool site_is_default = found != nullptr && &entry(site) == &entries_.back();
    if (site_is_default && share_backend(route, site, top_.upstreams) &&
        ((site.max_body && !route.max_body) || (site.rate_limit && !route.rate_limit))) {
      entry(route).warn(
          "without {} every path of the listener's upstream can be reached, so off does not lift its "
          "max_body "
          "or rate_limit; give this route a higher limit instead",
          route.path_prefix);
    }
    if (route.deny.empty() && !restricts(route.allow)) return;

    const auto opens_backend = [&](const Route* other) {
      return other->takes(some_method(route)) && other->path_prefix != route.path_prefix &&
             !restates(*other, route) && share_backend(route, *other, top_.upstreams);
    };
    const Route* open = opens_backend(&site) ? &site : nullptr;
    // Other stripping routes take on the rules of the whole site.
    if (open == nullptr && !share_backend(route, site, top_.upstreams)) {
      const std::vector<const Route*>& siblings = stripping_by_host_.at(host);
      if (const auto sibling = std::ranges::find_if(siblings, opens_backend); sibling != siblings.end())
        open = *sibling;
    }
    if (open == nullptr) return;
    entry(route).warn(
        "the same backend is open without {} through {}, so these address rules guard nothing; remove "
        "strip_prefix, or use an upstream with servers of its own",
        route.path_prefix,
        open != &fallback ? fmt::format("the route on {}", line(route, *open)) : "the listener's upstream");
  }

  struct Visit {
    std::string host;
    std::string path;
    std::string_view method;
  };

  /// The Location with which `route` answers. Nothing if that depends on more than the path.
  static std::optional<std::string> location(const Route& route, const Visit& from) {
    if (route.redirects_whole_site())
      return route.redirect + from.path.substr(route.strip_prefix ? route.path_prefix.size() : 0);
    if (!route.templated_redirect) return route.redirect;
    std::string url;
    for (const Template::Part& part : route.templated_redirect->to.parts) {
      url += part.literal;
      if (!part.variable || url.find_first_of("?#") != std::string::npos) break;
      const Variable::Kind kind = part.variable->kind;
      if (kind != Variable::Kind::kPath && kind != Variable::Kind::kTarget) return std::nullopt;
      url += from.path;
    }
    return url;
  }

  /// Where `route` sends a request for `from`, if that may be on this listener.
  std::optional<Visit> follow(const Route& route, const Visit& from) const {
    const auto path_of = [](const std::string& target) {
      return target.substr(0, target.find_first_of("?#"));
    };
    const auto target = location(route, from);
    if (!target) return std::nullopt;
    // RFC 9110 §15.4.2 and §15.4.3
    const bool becomes_get =
        from.method == "POST" && route.templated_redirect && route.templated_redirect->status < 307;
    const std::string_view method = becomes_get ? "GET" : from.method;
    if (target->starts_with('/')) return Visit{from.host, path_of(*target), method};

    const auto url = http::Url::parse(*target);
    const auto* local = std::get_if<Endpoint>(&listener_.address.address);
    if (!url || !url->secure || local == nullptr || url->port != local->port) return std::nullopt;
    const Visit to{canonical_host(url->host), path_of(url->target), method};
    const Route* next = find(to.host, to.path, method);
    const auto covers = [&](const tls::CredentialPtr& credential) { return credential->covers(to.host); };
    const bool served_here = (next != nullptr && !next->hosts.empty()) ||
                             std::ranges::any_of(listener_.tls->certificates->credentials, covers);
    return served_here ? std::optional(to) : std::nullopt;
  }

  bool loops(const std::string& host, const Route& start) const {
    const std::string& path = start.path_or_prefix();
    std::optional<Visit> at = Visit{host, path.empty() ? "/" : path, some_method(start)};
    const Route* route = &start;
    for (int hops = 0; hops < kMostRedirects; ++hops) {
      at = follow(*route, *at);
      route = at ? find(at->host, at->path, at->method) : nullptr;
      if (route == nullptr || route->upstream || route->respond) return false;
    }
    return true;
  }

  void check_redirect(const std::string& host, const Route& route) const {
    const auto starts_variable = [](char a, char b) {
      return (a == '$' && is_alphanumeric(b)) || (a == '%' && b == '[') || a == '{';
    };
    if (std::ranges::adjacent_find(route.redirect, starts_variable) != route.redirect.end()) {
      entry(route).warn(
          "{} is sent as it stands; for variables write redirect: {{to: "
          "\"https://example.com${{target}}\"}}, and "
          "for a real $ or {{ write %24 or %7B",
          quote(route.redirect));
    } else if (loops(host, route)) {
      entry(route).warn(
          "{} only leads to further redirects on this listener, for ever; redirect elsewhere, or add a route "
          "with an upstream for where it leads",
          quote(route.templated_redirect ? route.templated_redirect->to.source : route.redirect));
    }
  }

  std::vector<Value> entries_;
  const Listener& listener_;
  const Config& top_;
  RoutesByMatch by_path_;  // These two by host too.
  RoutesByMatch by_prefix_;
  RoutesByMatch guarded_by_host_;
  RoutesByMatch with_auth_by_host_;
  RoutesByMatch stripping_by_host_;
};

}  // namespace

void warn_of_route_mistakes(const Value& routes, const Value& defaults, const Listener& listener,
                            const Config& top) {
  RouteReview(routes, defaults, listener, top).run();
}

}  // namespace twostep::config
