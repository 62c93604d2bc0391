#include <algorithm>
#include <unordered_set>

#include "base/text.h"
#include "config/addresses.h"
#include "config/scalars.h"
#include "config/sections/sections.h"
#include "tls/cert/credential.h"
#include "tls/client/context.h"

namespace twostep::config {
namespace {

void read_server_address(const Value& value, Server& server) {
  const auto parse = [&](std::string_view text) {
    return parse_server_address(resolve_socket_path(value, text));
  };
  if (!value.read(server.address, parse)) return;
  server.label = *value.text();
  value.note_normal_form(format_server_address(server.address));
}

Server read_server(const Value& entry) {
  Server server;
  if (!entry.is(YamlNode::Kind::kMap)) {
    read_server_address(entry, server);
    return server;
  }
  Section section(entry);
  read_server_address(section.require("address", "127.0.0.1:8080"), server);
  section["weight"].read(server.weight, Count{0, 1'000'000});
  section["backup"].read(server.backup, parse_flag);
  return server;
}

std::vector<Server> read_servers(const Value& value) {
  std::vector<Server> servers;
  std::unordered_set<std::string> addresses;
  for (const Value& entry : value.some_items("write servers: [127.0.0.1:8080]")) {
    const Server& server = servers.emplace_back(read_server(entry));
    if (!server.label.empty() && !addresses.insert(format_server_address(server.address)).second) {
      entry.error("{} is listed twice; list it once, with a weight", server.label);
    }
  }
  if (!servers.empty() &&
      std::ranges::all_of(servers, [](const Server& server) { return server.weight == 0; })) {
    value.warn("every server has weight 0, so every request will get 503; give one a weight");
  }
  return servers;
}

Result<std::string> parse_request_target(std::string_view text) {
  const auto allowed = [](char c) { return c > ' ' && c <= '~' && c != '#'; };
  if (text.starts_with('/') && std::ranges::all_of(text, allowed)) return std::string(text);
  return fail("{} is not a path; write one such as /healthz, with any spaces percent-encoded", quote(text));
}

std::optional<HealthCheck> read_health(const Value& value) {
  if (!value || value.is_off()) return std::nullopt;
  HealthCheck health;
  Section section(value);
  section["type"].choose(health.type, kHealthTypeNames);
  if (health.type == HealthCheck::Type::kTcp) section.refuse({"path", "host"}, "in a tcp check");
  section["path"].read(health.path, parse_request_target);
  section["host"].read(health.host, parse_host_field);
  section["interval"].read(health.interval, Time{});
  section["timeout"].read(health.timeout, Time{});
  return health;
}

bool is_unix(const Server& server) {
  const auto* address = std::get_if<SocketAddress>(&server.address);
  return address != nullptr && std::holds_alternative<UnixPath>(*address);
}

void read_upstream_ciphers(const Value& value, std::string& ciphers) {
  if (!value) return;
  for (const Value& item : value.is(YamlNode::Kind::kScalar)
                               ? std::vector{value}
                               : value.some_items("name a suite, or remove the key")) {
    ciphers += fmt::format("{}{}", ciphers.empty() ? "" : ":", item.text().value_or(""));
  }
  if (ciphers.empty()) return;
  const tls::CipherMatch match = tls::match_client_ciphers(ciphers);
  if (match == tls::CipherMatch::kNone) {
    value.error(
        "ciphers: {} selects no TLS 1.2 suite that BoringSSL has; write names such as "
        "ECDHE+AESGCM:AES128-GCM-SHA256",
        quote(ciphers));
  } else if (match == tls::CipherMatch::kSome) {
    value.warn(
        "BoringSSL does not know every name in {}, and skips the others; remove those, such as DHE and "
        "TLS 1.3 suites",
        quote(ciphers));
  }
}

/// Reads the map form of `tls`.
void read_tls_keys(const Value& value, UpstreamTls& tls) {
  Section section(value);
  const Value verify = section["verify"];
  if (verify.read(tls.options.verify, parse_flag) && !tls.options.verify) {
    verify.warn("anyone on the path can pose as this backend; name its authority with ca instead");
    section.refuse({"ca"}, "with verify: false");
  }
  if (const Value ca = section["ca"]; ca.read_file_path(tls.ca_path))
    tls.options.ca = load_authorities(ca, tls.ca_path);
  section["server_name"].read(tls.options.server_name, parse_host);
  read_upstream_ciphers(section["ciphers"], tls.options.ciphers);
  section["require_close_notify"].read(tls.require_close_notify, parse_flag);

  const Value cert = section["cert"];
  if (!cert) section.refuse({"key", "passphrase_file"}, "without cert");
  tls.options.credential = read_credential(section, cert, {});
}

void read_upstream_tls(const Value& value, Upstream& upstream) {
  if (!value || value.is_off()) return;
  UpstreamTls& tls = upstream.tls.emplace();
  if (value.is(YamlNode::Kind::kNull))
    value.error("tls has an empty value; write true, false or keys such as ca");
  if (!value.is_on()) read_tls_keys(value, tls);
  if (upstream.protocol == Protocol::kHttp2) tls.options.alpn = "h2";
  if (!tls.options.verify) return;
  if (tls.options.server_name.empty() && std::ranges::any_of(upstream.servers, is_unix)) {
    value.error("a Unix socket has no name to verify; add server_name");
  }
  if (tls.ca_path.empty()) tls.options.ca = load_authorities(value, "");
}

void read_max_connections(Section& section, Upstream& upstream) {
  const Value most = section["max_connections"];
  const bool limited = most && !most.is_off();
  if (limited) most.read(upstream.max_connections, Count{1, 100'000'000});
  const Value queue = section["queue"];
  if (queue.is_off()) {
    upstream.queue.size = 0;
    return;
  }
  if (queue && !limited)
    queue.warn("nothing waits in a queue without max_connections; add that key, or remove this one");
  Section keys(queue);
  keys["size"].read(upstream.queue.size, Count{0, 1'000'000});
  keys["timeout"].read(upstream.queue.timeout, Time{});
}

Upstream read_upstream(const Value& entry) {
  Upstream upstream{.name = entry.take(parse_name(entry.key())).value_or("")};
  Section section(entry);
  upstream.servers = read_servers(section.require("servers", "[127.0.0.1:8080]"));
  section["protocol"].choose(upstream.protocol, kProtocolNames);
  read_upstream_tls(section["tls"], upstream);
  if (const Value version = section["proxy_protocol"]; !version.is_off()) {
    version.choose(upstream.proxy_protocol, kProxyProtocolNames);
  }
  upstream.health = read_health(section["health"]);
  read_max_connections(section, upstream);
  upstream.affinity = read_affinity(section["affinity"]);
  section["idle_timeout"].read(upstream.idle_timeout, Time{});
  section["resolve_interval"].read(upstream.resolve_interval, Time{});
  return upstream;
}

}  // namespace

std::vector<Upstream> read_upstreams(const Value& value) {
  std::vector<Upstream> upstreams;
  for (const Value& entry : value.entries()) upstreams.push_back(read_upstream(entry));
  return upstreams;
}

UpstreamIndex::UpstreamIndex(const std::vector<Upstream>& upstreams) {
  for (const Upstream& upstream : upstreams) {
    positions_.emplace(upstream.name, names_.size());
    names_.push_back(upstream.name);
  }
}

std::optional<size_t> UpstreamIndex::find(const Value& name) const {
  const auto text = name.text();
  if (!text) return std::nullopt;
  if (const auto found = positions_.find(*text); found != positions_.end()) return found->second;
  // Searching many names for each of many faults would take long, and nobody would see the result.
  if (const auto meant = name.reading().errors.full() ? std::nullopt : nearest(*text, names_)) {
    name.error("unknown upstream {}; did you mean {}?", quote(*text), *meant);
  } else {
    name.error(
        "unknown upstream {}; write a name that is defined under upstreams, as in upstreams: {{app: "
        "{{servers: [127.0.0.1:8080]}}}}",
        quote(*text));
  }
  return std::nullopt;
}

}  // namespace twostep::config
