#include <algorithm>

#include "base/text.h"
#include "config/addresses.h"
#include "config/scalars.h"
#include "config/sections/sections.h"

namespace twostep::config {
namespace {

constexpr size_t kNone = std::string_view::npos;

bool is_visible(char c) { return c > ' ' && c <= '~'; }

/// Requests are matched decoded and in normal form, so a prefix in any other could never match.
Result<std::string> parse_path_prefix(std::string_view text) {
  if (!text.starts_with('/'))
    return fail("{} does not start with a slash; write a path such as /api", quote(text));
  if (text.ends_with('*'))
    return fail("{} is a pattern; leave out the star, since a prefix covers all below it", quote(text));
  if (text.find_first_of("?#;%\\\t\r\n") != kNone) {
    return fail("{} is not a plain path; write it decoded, without ?, #, ;, % or \\", quote(text));
  }
  const std::string closed = std::string(text) + (text.ends_with('/') ? "" : "/");
  for (const std::string_view fault : {"//", "/./", "/../"}) {
    if (closed.find(fault) != kNone)
      return fail("{} holds {}; write the path in its shortest form", quote(text), fault);
  }
  return closed.substr(0, closed.size() - 1);
}

Result<std::string> parse_redirect(std::string_view text) {
  const auto has_host_after = [&](std::string_view scheme) {
    return text.starts_with(scheme) && text.size() > scheme.size() &&
           text.find_first_of("/?#", scheme.size()) != scheme.size();
  };
  const bool local = text.starts_with('/') && !text.starts_with("//");
  if ((local || has_host_after("https://") || has_host_after("http://")) &&
      std::ranges::all_of(text, is_visible)) {
    return std::string(text);
  }
  return fail("{} is not a URL; write https://example.com or /path, with any spaces percent-encoded",
              quote(text));
}

void read_route_timeouts(const Value& value, Mode mode, Timeouts& timeouts) {
  Section section(value);
  if (mode == Mode::kTcp) section.refuse({"stream"}, "in tcp mode");
  section.refuse({"shutdown_delay", "drain"}, "on a route, only at the top level");
  section.refuse({"handshake", "request_header"}, "on a route, which is only chosen afterwards");
  read_timeouts(section, timeouts);
}

void read_forwarding_keys(Section& section, Route& route) {
  const Value max_body = section["max_body"];
  if (!max_body.is_off() && max_body.read(route.max_body, Size{}) && route.max_body == 0) {
    max_body.warn("max_body: 0 refuses every request body; for no limit, remove the key");
  }
  route.request_headers = read_header_rules(section["request_headers"], Direction::kRequest, route.kept);
  section["buffer_request"].read(route.buffer_request, parse_flag);
}

/// False if the prefix is faulty.
bool read_http_keys(Section& section, Route& route, bool redirects) {
  const Value prefix = section["path_prefix"];
  const bool good = prefix.read(route.path_prefix, parse_path_prefix) || !prefix;
  const Value strip = section["strip_prefix"];
  if (strip.read(route.strip_prefix, parse_flag) && route.strip_prefix && !prefix) {
    strip.error("there is no prefix to strip; add path_prefix, or remove this key");
  }
  if (redirects)
    section.refuse({"upstream", "max_body", "buffer_request", "request_headers"}, "beside redirect");
  read_forwarding_keys(section, route);
  route.rate_limit = read_rate_limit(section["rate_limit"]);
  route.response_headers = read_header_rules(section["response_headers"], Direction::kResponse, route.kept);
  return good;
}

class RouteReader {
 public:
  RouteReader(const Listener& listener, bool has_fallback, const UpstreamIndex& upstreams)
      : listener_(listener), has_fallback_(has_fallback), upstreams_(upstreams) {}

  Route read(const Value& entry) {
    Route route{.timeouts = listener_.timeouts};
    Section section(entry);
    if (listener_.mode == Mode::kTcp) {
      section.refuse({"path_prefix", "redirect", "auth", "strip_prefix", "max_body", "buffer_request",
                      "rate_limit", "request_headers", "response_headers"},
                     "in tcp mode");
    }
    const Value host = section["host"];
    bool has_match = host.read(route.host, parse_host_pattern) || !host;
    bool redirects = false;
    if (listener_.mode == Mode::kHttp) {
      const Value redirect = section["redirect"];
      redirects = static_cast<bool>(redirect);
      redirect.read(route.redirect, parse_redirect);
      has_match &= read_http_keys(section, route, redirects);
      read_auth(section["auth"], upstreams_, route);
    }
    if (!redirects) {
      const Value upstream = has_fallback_ ? section["upstream"] : section.require("upstream", "NAME");
      route.upstream = upstream ? upstreams_.find(upstream) : listener_.upstream;
    }
    // An empty list could mean everyone or nobody.
    route.allow =
        read_networks(section["allow"], "list who may connect, or remove the key to allow everyone");
    route.deny = read_networks(section["deny"]);
    read_route_timeouts(section["timeouts"], listener_.mode, route.timeouts);
    if (has_match && entry.is(YamlNode::Kind::kMap)) claim(entry, route);
    return route;
  }

 private:
  void claim(const Value& entry, const Route& route) {
    if (const auto [first, added] = lines_.emplace(route.host + route.path_prefix, entry.at().line); !added) {
      entry.error(
          "the route on line {} matches the same requests; change host or path_prefix, or merge the two",
          first->second);
    }
  }

  const Listener& listener_;
  const bool has_fallback_;
  const UpstreamIndex& upstreams_;
  StringMap<int> lines_;  // Of the routes so far, by host and prefix.
};

}  // namespace

std::vector<Route> read_routes(const Value& value, const Listener& listener, bool has_fallback,
                               const UpstreamIndex& upstreams) {
  RouteReader reader(listener, has_fallback, upstreams);
  const std::vector<Value> entries = value.maps("{path_prefix: /api, upstream: app}");
  std::vector<Route> routes;
  routes.reserve(entries.size());
  for (const Value& entry : entries) routes.push_back(reader.read(entry));
  return routes;
}

}  // namespace twostep::config
