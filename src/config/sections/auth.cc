#include <algorithm>

#include "base/text.h"
#include "config/sections/sections.h"
#include "http/syntax.h"

namespace twostep::config {
namespace {

Result<std::string> parse_auth_path(std::string_view text) {
  if (http::is_target("GET", text)) return std::string(text);
  return fail("{} is not a path; write one such as /verify, with any spaces percent-encoded", quote(text));
}

Result<std::string> parse_copied_name(std::string_view text) {
  const http::Field field{text};
  if (text.ends_with('*')) return fail("{} is a pattern; list each header by name", quote(text));
  if (field.passes_for("set-cookie"))
    return fail("the service's cookies always go to the client; remove {}", text);
  // No route to the backend would send them any more.
  for (const std::string_view own :
       {"host", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-request-id"}) {
    if (field.passes_for(own)) return fail("twostep writes {} itself; remove it", text);
  }
  return parse_field_name(text);
}

void add_names(const std::vector<std::string>& more, std::vector<std::string>& names) {
  for (const std::string& name : more) {
    const auto is_same = [&](const std::string& other) { return http::same_name(name, other); };
    if (std::ranges::none_of(names, is_same)) names.push_back(name);
  }
}

}  // namespace

void read_auth(const Value& value, const UpstreamIndex& upstreams, Route& route) {
  if (!value) return;
  route.auth_is_off = value.is_off();
  if (route.auth_is_off) return;
  if (!value.is(YamlNode::Kind::kMap))
    return value.error("auth needs keys; write auth: {{upstream: NAME, path: /verify}}, or off");
  Section section(value);
  Auth& auth = route.auth.emplace();
  if (const Value name = section.require("upstream", "NAME"))
    auth.upstream = upstreams.find(name).value_or(0);
  section.require("path", "/verify").read(auth.path, parse_auth_path);
  add_names(Value::read_each<std::string>(section["copy_headers"].items(), parse_copied_name),
            auth.copy_headers);
  auth.sign_in = read_url_template(section["sign_in"], route);
}

void reserve_identity_headers(const Value& listeners, Config& config) {
  std::vector<Upstream>& upstreams = config.upstreams;
  std::vector<std::vector<std::string>> copied(upstreams.size());
  for (const Listener& listener : config.listeners) {
    for (const Route& route : listener.routes) {
      if (route.auth && route.upstream) add_names(route.auth->copy_headers, copied[*route.upstream]);
    }
  }
  for (size_t guarded = 0; guarded < upstreams.size(); ++guarded) {
    if (copied[guarded].empty()) continue;
    for (Upstream& other : upstreams) {
      if (share_server(upstreams[guarded], other)) add_names(copied[guarded], other.identity_headers);
    }
  }

  const auto warn_of_tunnel = [&](const Listener& listener, std::optional<size_t> index) {
    if (listener.mode != Mode::kTcp || !index || upstreams[*index].identity_headers.empty()) return;
    listeners.warn(
        "the tcp listener {} passes a client's own {} to the upstream {}, which trusts that header from "
        "auth; "
        "give the listener mode: http, or another backend",
        listener.name, upstreams[*index].identity_headers.front(), upstreams[*index].name);
  };
  for (const Listener& listener : config.listeners) {
    warn_of_tunnel(listener, listener.upstream);
    for (const Route& route : listener.routes) {
      if (route.upstream != listener.upstream) warn_of_tunnel(listener, route.upstream);
    }
  }
}

}  // namespace twostep::config
