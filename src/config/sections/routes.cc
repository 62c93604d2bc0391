#include <algorithm>

#include "base/text.h"
#include "config/scalars.h"
#include "config/sections/route_defaults.h"
#include "config/sections/sections.h"

namespace twostep::config {
namespace {

void read_route_timeouts(const Value& value, Mode mode, Timeouts& timeouts) {
  if (value.is_off()) return;
  Section section(value);
  if (mode == Mode::kTcp) section.refuse({"stream"}, "in tcp mode");
  section.refuse({"shutdown_delay", "drain"}, "on a route, only at the top level");
  section.refuse({"handshake", "request_header"}, "on a route, which is only chosen afterwards");
  read_timeouts(section, timeouts);
}

void read_address_rules(Section& section, Route& route) {
  if (const Value allow = section["allow"]; allow.is_off()) {
    route.allow = {Network::kAllV4, Network::kAllV6};  // Unlike none, this overrides the whole site's.
  } else {
    // An empty list could mean everyone or nobody.
    route.allow = read_networks(allow, "list who may connect, or remove the key to allow everyone");
  }
  if (const Value deny = section["deny"]; !deny.is_off()) route.deny = read_networks(deny);
}

void read_forwarding_keys(Section& section, Route& route) {
  const Value max_body = section["max_body"];
  if (!max_body.is_off() && max_body.read(route.max_body, Size{}) && route.max_body == 0) {
    max_body.warn("max_body: 0 refuses every request body; for no limit, remove the key");
  }
  route.request_headers = read_header_rules(section["request_headers"], Direction::kRequest, route.kept);
  section["buffer_request"].read(route.buffer_request, parse_flag);
  section["rewrite_location"].read(route.rewrite_location, parse_flag);
  route.kept.target |= route.rewrite_location;
}

/// Reads `redirect` or `respond`. Returns the one that the route has in place of an upstream, if any.
std::string_view read_own_answer(Section& section, Route& route) {
  if (const Value redirect = section["redirect"]) {
    read_redirect(redirect, route);
    section.refuse({"respond"}, "beside redirect");
    if (redirect.is(YamlNode::Kind::kMap)) section.refuse({"strip_prefix"}, "beside a template");
    return redirect.key();
  }
  const Value respond = section["respond"];
  if (!respond) return {};
  route.respond = read_fixed_response(respond);
  section.refuse({"strip_prefix"}, "beside respond");
  return respond.key();
}

void read_http_keys(Section& section, Route& route, std::string_view own_answer) {
  if (!own_answer.empty()) {
    section.refuse({"upstream", "max_body", "buffer_request", "request_headers", "rewrite_location"},
                   fmt::format("beside {}", own_answer));
  }
  read_forwarding_keys(section, route);
  route.compress = read_compression(section["compress"]);
  route.rate_limit = read_rate_limit(section["rate_limit"]);
  route.response_headers = read_header_rules(section["response_headers"], Direction::kResponse, route.kept);
}

class RouteReader {
 public:
  RouteReader(const Value& defaults, const Listener& listener, bool has_fallback,
              const UpstreamIndex& upstreams)
      : defaults_(defaults), listener_(listener), has_fallback_(has_fallback), upstreams_(upstreams) {}

  /// The defaults by themselves, as the route to the listener's upstream. This finds their faults even if no
  /// route uses them; one that routes find again has the same place and text, and so is reported once.
  Route read_defaults(const Value& value) const {
    Route route{.upstream = listener_.upstream, .timeouts = listener_.timeouts};
    Section section(value);
    refuse_other_modes(section);
    section.refuse(RouteDefaults::kRefusedKeys, "in route_defaults, only on a route");
    if (bool for_prefixes = false; listener_.mode == Mode::kHttp)
      section["strip_prefix"].read(for_prefixes, parse_flag);
    read_treatment(section, route, {});
    return route;
  }

  Route read(const Value& entry) {
    Route route{.timeouts = listener_.timeouts};
    Section section(entry);
    defaults_.apply_to(section);
    refuse_other_modes(section);
    const bool has_match = read_route_match(section, listener_.mode, route);
    std::string_view own_answer;
    if (listener_.mode == Mode::kHttp) {
      own_answer = read_own_answer(section, route);
      read_stripping(section, entry, route);
    }
    read_treatment(section, route, own_answer);
    if (own_answer.empty()) {
      const Value upstream = has_fallback_ ? section["upstream"] : section.require("upstream", "NAME");
      route.upstream = upstream ? upstreams_.find(upstream) : listener_.upstream;
    }
    if (has_match && entry.is(YamlNode::Kind::kMap)) claim(entry, route);
    return route;
  }

 private:
  void refuse_other_modes(Section& section) const {
    if (listener_.mode != Mode::kTcp) return;
    section.refuse(
        {"path_prefix", "path", "methods", "redirect", "respond", "strip_prefix", "rewrite_location"},
        "in tcp mode");
    section.refuse({"auth", "max_body", "buffer_request", "rate_limit", "request_headers", "response_headers",
                    "compress"},
                   "in tcp mode");
  }

  static void read_stripping(Section& section, const Value& entry, Route& route) {
    const bool has_prefix = std::ranges::any_of(
        entry.node()->entries, [](const YamlNode::Entry& own) { return own.key->text == "path_prefix"; });
    if (!has_prefix && section.inherits("strip_prefix")) return;
    const Value strip = section["strip_prefix"];
    if (strip.read(route.strip_prefix, parse_flag) && route.strip_prefix && !has_prefix)
      strip.error("there is no prefix to strip; add path_prefix, or remove this key");
  }

  /// What is done to the requests that a route takes.
  void read_treatment(Section& section, Route& route, std::string_view own_answer) const {
    if (listener_.mode == Mode::kHttp) {
      read_http_keys(section, route, own_answer);
      read_auth(section["auth"], upstreams_, route);
    }
    read_address_rules(section, route);
    read_route_timeouts(section["timeouts"], listener_.mode, route.timeouts);
  }

  void claim(const Value& entry, const Route& route) {
    std::vector<std::string> methods = route.methods;
    if (methods.empty()) methods.emplace_back();
    if (std::ranges::count(methods, "GET") > std::ranges::count(methods, "HEAD"))
      methods.emplace_back("HEAD");
    for (const std::string& host : route.host_patterns()) {
      for (const std::string& method : methods) {
        const std::string match = fmt::format("{}\n{}\n{}\n{}", host, route.path_prefix, route.path, method);
        const auto [first, added] = claims_.emplace(match, entry.at());
        if (added) continue;
        return entry.error(
            "the route on {} matches the same {}requests; change host, path or methods, or merge the two",
            entry.line_of(first->second), method.empty() ? "" : method + " ");
      }
    }
  }

  RouteDefaults defaults_;
  const Listener& listener_;
  const bool has_fallback_;
  const UpstreamIndex& upstreams_;
  StringMap<Position> claims_;  // Of the routes so far, by host, path and method.
};

}  // namespace

std::vector<Route> read_routes(const Value& value, const Value& defaults, const Listener& listener,
                               bool has_fallback, const UpstreamIndex& upstreams) {
  RouteReader reader(defaults, listener, has_fallback, upstreams);
  const std::vector<Value> entries = value.maps("{path_prefix: /api, upstream: app}");
  std::vector<Route> routes;
  routes.reserve(entries.size());
  for (const Value& entry : entries) routes.push_back(reader.read(entry));
  if (!defaults || defaults.is_off()) return routes;
  Route fallback = reader.read_defaults(defaults);
  if (has_fallback && std::ranges::none_of(routes, &Route::matches_everything))
    routes.push_back(std::move(fallback));
  return routes;
}

}  // namespace twostep::config
