#include "config/effective.h"

#include <algorithm>

#include <yaml-cpp/emitter.h>

#include "base/text.h"
#include "config/addresses.h"
#include "config/compression.h"
#include "config/printing/variables.h"
#include "config/scalars.h"
#include "config/tls_settings.h"

namespace twostep::config {
namespace {

using YAML::BeginMap;
using YAML::BeginSeq;
using YAML::EndMap;
using YAML::EndSeq;
using YAML::Flow;

struct Emitter : YAML::Emitter {
  explicit Emitter(const Environment& variables) : environment(variables) {}

  const Environment& environment;
};

template <typename Enum, size_t kCount>
std::string word(Enum value, const std::array<std::string_view, kCount>& names) {
  return std::string(names[static_cast<size_t>(value)]);
}

std::string or_off(const std::string& text) { return text.empty() ? "off" : text; }

void put_if_set(Emitter& out, const char* key, const std::string& text) {
  if (!text.empty()) out << key << text;
}

template <typename T, typename Show = std::identity>
void put_list(Emitter& out, const char* key, const std::vector<T>& items, Show show = {}) {
  if (items.empty()) return;
  out << key << Flow << BeginSeq;
  for (const T& item : items) out << std::invoke(show, item);
  out << EndSeq;
}

void put_networks(Emitter& out, const char* key, const std::vector<Network>& networks) {
  if (networks.empty()) return;
  out << key << Flow << BeginSeq;
  for (const Network& network : networks) out << YAML::DoubleQuoted << network.to_string();
  out << EndSeq;
}

constexpr std::pair<const char*, Duration Timeouts::*> kTimeouts[] = {
    {"handshake", &Timeouts::handshake}, {"request_header", &Timeouts::request_header},
    {"connect", &Timeouts::connect},     {"idle", &Timeouts::idle},
    {"upstream", &Timeouts::upstream},   {"tunnel", &Timeouts::tunnel},
    {"stream", &Timeouts::stream}};

void put_own_timeouts(Emitter& out, Mode mode, Timeouts own, const Timeouts& inherited) {
  if (mode != Mode::kHttp) own.stream = inherited.stream;  // It has no meaning there.
  const auto differs = [&](const auto& entry) { return own.*entry.second != inherited.*entry.second; };
  if (std::ranges::none_of(kTimeouts, differs)) return;
  out << "timeouts" << Flow << BeginMap;
  for (const auto& entry : kTimeouts) {
    if (differs(entry)) out << entry.first << format_duration(own.*entry.second);
  }
  out << EndMap;
}

void put_rate_keys(Emitter& out, const Rate& rate) {
  out << "requests" << rate.requests << "per" << format_duration(rate.per) << "burst" << rate.burst;
}

void put_acme(Emitter& out, const Acme* acme) {
  out << "acme";
  if (acme == nullptr) {
    out << "off";
    return;
  }
  out << BeginMap << "names" << Flow << BeginSeq;
  for (const std::string& name : acme->names) out << YAML::DoubleQuoted << name;
  out << EndSeq << "accept_terms" << true;
  put_if_set(out, "email", acme->email);
  out << "directory" << acme->directory;
  put_if_set(out, "ca", acme->ca_path);
  out << "storage" << acme->storage;
  put_if_set(out, "profile", acme->profile);
  if (const auto& account = acme->external_account)
    out << "external_account" << BeginMap << "id" << account->id << "key_file" << account->key_path << EndMap;
  if (!acme->ask.empty()) out << "on_demand" << BeginMap << "ask" << acme->ask << EndMap;
  out << "orders" << Flow << BeginMap;
  put_rate_keys(out, acme->orders);
  out << EndMap << EndMap;
}

void put_certificates(Emitter& out, const CertificateSettings& store) {
  out << "certificates" << (store.credentials.empty() ? Flow : YAML::Block) << BeginSeq;
  for (const tls::CredentialPtr& credential : store.credentials) {
    const tls::CredentialFiles& files = credential->files();
    out << BeginMap << "cert" << files.cert << YAML::Comment(credential->describe());
    put_if_set(out, "key", files.key);
    put_if_set(out, "passphrase_file", files.passphrase_file);
    put_if_set(out, "ocsp_file", files.ocsp_file);
    out << EndMap;
  }
  out << EndSeq << "certificate_directory" << or_off(store.directory) << "certificate_cache"
      << store.cache_size;
  put_acme(out, store.acme.get());
}

void put_policy(Emitter& out, const PolicySettings& own, const tls::Policy& resolved) {
  out << "min_version" << YAML::DoubleQuoted << std::string(tls::name(resolved.min_version));
  put_if_set(out, "ciphers", resolved.ciphers.to_string());
  put_if_set(out, "ciphers_tls13", resolved.ciphers_tls13.to_string());
  if (!resolved.client_auth) {
    out << "client_auth" << "off";
  } else if (own.client_auth) {
    out << "client_auth" << Flow << BeginMap << "ca" << own.client_auth->ca_path;
    put_if_set(out, "crl", own.client_auth->crl_path);
    out << "mode" << (resolved.client_auth->required ? "required" : "optional") << EndMap;
  }
}

void put_records(Emitter& out, const tls::RecordOptions& records) {
  const tls::Sizing& sizing = records.sizing;
  out << "record_engine" << word(records.engine, kEngineNames) << "record_size";
  if (sizing.mode == tls::SizingMode::kFixed) {
    out << sizing.fixed_size;
  } else {
    out << (sizing.mode == tls::SizingMode::kDynamic ? "dynamic" : "stepped");
  }
  out << "record_steps" << Flow << BeginMap;
  put_list(out, "sizes", sizing.step_sizes);
  out << "records" << sizing.records_per_step << "idle_reset" << format_duration(sizing.idle_reset) << EndMap;
}

void put_tickets(Emitter& out, const std::optional<tls::TicketOptions>& tickets) {
  out << "tickets";
  if (!tickets) {
    out << "off";
    return;
  }
  out << Flow << BeginMap;
  put_if_set(out, "secret_file", tickets->secret_file);
  out << "rotate" << format_duration(tickets->rotate) << EndMap;
}

void put_ech(Emitter& out, const std::optional<EchSettings>& ech) {
  out << "ech";
  if (ech) {
    out << Flow << BeginMap << "key_file" << ech->key_file << EndMap;
  } else {
    out << "off";
  }
}

void put_leanings(Emitter& out, const std::vector<tls::LeaningRule>& rules) {
  out << "leanings" << (rules.empty() ? Flow : YAML::Block) << BeginSeq;
  for (const tls::LeaningRule& rule : rules) {
    out << BeginMap << "leaning" << std::string(tls::name(rule.leaning));
    put_networks(out, "networks", rule.networks);
    put_list(out, "names", rule.names);
    put_list(out, "fingerprints", rule.fingerprints,
             [](const auto& listed) { return std::string(listed.text()); });
    out << EndMap;
  }
  out << EndSeq;
}

void put_tls(Emitter& out, const TlsSettings& settings, bool with_certificates) {
  const tls::Policy policy = settings.policy.applied_to({});
  out << "tls" << BeginMap;
  if (with_certificates) put_certificates(out, *settings.certificates);
  put_policy(out, settings.policy, policy);
  put_list(out, "key_exchanges", settings.key_exchanges,
           [](auto exchange) { return std::string(tls::name(exchange)); });
  put_records(out, settings.records);
  put_tickets(out, settings.tickets);
  put_ech(out, settings.ech);
  put_leanings(out, settings.leanings);
  out << "hosts" << (settings.hosts.empty() ? Flow : YAML::Block) << BeginSeq;
  for (const HostSettings& host : settings.hosts) {
    out << BeginMap;
    put_list(out, "names", host.names);
    put_policy(out, host.policy, host.policy.applied_to(policy));
    out << EndMap;
  }
  out << EndSeq << EndMap;
}

bool suggests_secret(std::string_view field) {
  constexpr std::string_view kHints[] = {"auth", "cookie", "key", "password", "secret", "signature", "token"};
  const std::string name = to_lower(field);
  return std::ranges::any_of(kHints,
                             [&](std::string_view hint) { return name.find(hint) != std::string::npos; });
}

template <typename T, typename Show = std::identity>
void put_header_values(Emitter& out, const char* key, const std::vector<std::pair<std::string, T>>& values,
                       Show show = {}) {
  if (values.empty()) return;
  out << key << BeginMap;
  for (const auto& [name, value] : values) {
    const std::string& text = std::invoke(show, value);
    // One from the environment becomes `!env NAME` in the end.
    const bool hidden = suggests_secret(name) && !out.environment.supplied(name, text);
    out << name << YAML::DoubleQuoted << (hidden ? std::string(kHiddenValue) : text);
  }
  out << EndMap;
}

void put_header_rules(Emitter& out, const char* key, const HeaderRules& rules) {
  if (rules.empty()) return;
  out << key << BeginMap;
  put_header_values(out, "set", rules.set);
  put_header_values(out, "template", rules.templated, &Template::source);
  put_list(out, "remove", rules.remove);
  out << EndMap;
}

void put_rate_limit(Emitter& out, const RateLimit& limit) {
  out << "rate_limit" << Flow << BeginMap;
  put_rate_keys(out, limit.rate);
  if (limit.header.empty()) {
    out << "by" << "address";
  } else {
    out << "by" << BeginMap << "header" << limit.header << EndMap;
  }
  out << EndMap;
}

void put_auth(Emitter& out, const Auth& auth, const Config& config) {
  out << "auth" << BeginMap << "upstream" << config.upstreams[auth.upstream].name << "path" << auth.path;
  put_list(out, "copy_headers", auth.copy_headers);
  if (auth.sign_in) out << "sign_in" << YAML::DoubleQuoted << auth.sign_in->source;
  out << EndMap;
}

void put_route_match(Emitter& out, const Route& route, Mode mode) {
  if (route.hosts.size() == 1) {
    out << "host" << route.hosts.front();
  } else {
    put_list(out, "host", route.hosts);
  }
  if (route.is_exact()) {
    out << "path" << route.path;
  } else if (mode == Mode::kHttp) {
    out << "path_prefix" << (route.path_prefix.empty() ? "/" : route.path_prefix);
  }
  put_list(out, "methods", route.methods);
}

void put_own_answer(Emitter& out, const Route& route) {
  put_if_set(out, "redirect", route.redirect);
  if (const auto& redirect = route.templated_redirect) {
    out << "redirect" << Flow << BeginMap << "to" << YAML::DoubleQuoted << redirect->to.source;
    out << "status" << redirect->status << EndMap;
  }
  if (!route.respond) return;
  out << "respond" << BeginMap << "status" << route.respond->status;
  if (const auto& page = route.respond->page) {
    put_if_set(out, "file", page->path);
    if (page->path.empty()) out << "body" << YAML::DoubleQuoted << *page->bytes;
  }
  put_header_values(out, "headers", route.respond->headers);
  out << EndMap;
}

void put_error_pages(Emitter& out, const ErrorPages& pages) {
  if (pages.empty()) return;
  out << "error_pages" << BeginMap;
  for (const auto& [status, page] : pages) out << status << page.path;
  out << EndMap;
}

void put_compression(Emitter& out, const Compression& settings) {
  const auto spell = [](compression::Coding coding) { return word(coding, compression::kCodingNames); };
  out << "compress" << BeginMap;
  put_list(out, "encodings", settings.encodings, spell);
  out << "levels" << Flow << BeginMap;
  for (const auto coding : compression::kCodings) out << spell(coding) << settings.method(coding).level;
  out << EndMap;
  put_list(out, "types", settings.types);
  out << "min_size" << format_size(settings.min_size) << EndMap;
}

void put_route(Emitter& out, const Route& route, const Listener& listener, const Config& config) {
  out << BeginMap;
  put_route_match(out, route, listener.mode);
  if (route.upstream) out << "upstream" << config.upstreams[*route.upstream].name;
  put_own_answer(out, route);
  if (route.strip_prefix) out << "strip_prefix" << true;
  if (route.rewrite_location) out << "rewrite_location" << true;
  if (route.max_body) out << "max_body" << format_size(*route.max_body);
  if (route.buffer_request) out << "buffer_request" << true;
  if (route.rate_limit) put_rate_limit(out, *route.rate_limit);
  if (route.auth) put_auth(out, *route.auth, config);
  if (route.auth_is_off) out << "auth" << "off";
  put_networks(out, "allow", route.allow);
  put_networks(out, "deny", route.deny);
  put_header_rules(out, "request_headers", route.request_headers);
  put_header_rules(out, "response_headers", route.response_headers);
  if (route.compress) put_compression(out, *route.compress);
  put_own_timeouts(out, listener.mode, route.timeouts, listener.timeouts);
  out << EndMap;
}

void put_listener(Emitter& out, const Listener& listener, const Config& config) {
  out << BeginMap << "address" << YAML::DoubleQuoted << listener.address.to_string();
  out << "name" << YAML::DoubleQuoted << listener.name << "mode" << word(listener.mode, kModeNames);
  if (listener.upstream) out << "upstream" << config.upstreams[*listener.upstream].name;
  if (listener.mode == Mode::kRedirect) out << "https_port" << listener.https_port;
  put_if_set(out, "acme_webroot", listener.acme_webroot);
  std::vector<std::string> alpn = listener.alpn;
  if (listener.mode == Mode::kHttp) std::erase(alpn, "http/1.0");  // It comes with http/1.1.
  put_list(out, "alpn", alpn);
  if (listener.http3 && listener.http3->public_port) {
    out << "http3" << Flow << BeginMap << "public_port" << *listener.http3->public_port << EndMap;
  } else if (listener.mode == Mode::kHttp) {
    out << "http3" << listener.http3.has_value();
  }
  if (!listener.proxy_protocol_from.empty()) {
    out << "proxy_protocol" << Flow << BeginMap;
    put_networks(out, "from", listener.proxy_protocol_from);
    out << EndMap;
  }
  put_own_timeouts(out, listener.mode, listener.timeouts, config.timeouts);
  if (listener.tls && listener.tls != config.tls) {
    put_tls(out, *listener.tls, listener.tls->certificates != config.tls->certificates);
  }
  put_error_pages(out, listener.error_pages);
  if (!listener.routes.empty()) {
    out << "routes" << BeginSeq;
    for (const Route& route : listener.routes) put_route(out, route, listener, config);
    out << EndSeq;
  }
  out << EndMap;
}

void put_upstream_tls(Emitter& out, const UpstreamTls& tls) {
  out << "tls" << BeginMap << "verify" << tls.options.verify;
  if (!tls.require_close_notify) out << "require_close_notify" << false;
  put_if_set(out, "ciphers", tls.options.ciphers);
  put_if_set(out, "ca", tls.ca_path);
  put_if_set(out, "server_name", tls.options.server_name);
  if (tls.options.credential) {
    const tls::CredentialFiles& files = tls.options.credential->files();
    put_if_set(out, "cert", files.cert);
    put_if_set(out, "key", files.key);
    put_if_set(out, "passphrase_file", files.passphrase_file);
  }
  out << EndMap;
}

void put_health(Emitter& out, const HealthCheck& health) {
  out << "health" << Flow << BeginMap << "type" << word(health.type, kHealthTypeNames);
  if (health.type == HealthCheck::Type::kHttp) out << "path" << health.path;
  put_if_set(out, "host", health.host);
  out << "interval" << format_duration(health.interval) << "timeout" << format_duration(health.timeout)
      << EndMap;
}

void put_affinity(Emitter& out, const Affinity& affinity) {
  out << "affinity";
  if (affinity.by == Affinity::By::kAddress) {
    out << "address";
    return;
  }
  out << Flow << BeginMap << (affinity.by == Affinity::By::kCookie ? "cookie" : "header") << affinity.name;
  put_if_set(out, "secret_file", affinity.secret_path);
  out << EndMap;
}

void put_upstream(Emitter& out, const Upstream& upstream) {
  out << upstream.name << BeginMap << "servers" << BeginSeq;
  for (const Server& server : upstream.servers) {
    out << Flow << BeginMap << "address" << YAML::DoubleQuoted << format_server_address(server.address);
    out << "weight" << server.weight << "backup" << server.backup << EndMap;
  }
  out << EndSeq << "protocol" << word(upstream.protocol, kProtocolNames);
  out << "proxy_protocol" << word(upstream.proxy_protocol, kProxyProtocolNames);
  if (upstream.max_connections) {
    out << "max_connections" << *upstream.max_connections << "queue" << Flow << BeginMap;
    out << "size" << upstream.queue.size << "timeout" << format_duration(upstream.queue.timeout) << EndMap;
  }
  out << "idle_timeout" << format_duration(upstream.idle_timeout);
  out << "resolve_interval" << format_duration(upstream.resolve_interval);
  if (upstream.affinity) put_affinity(out, *upstream.affinity);
  if (upstream.tls) put_upstream_tls(out, *upstream.tls);
  if (upstream.health) put_health(out, *upstream.health);
  out << EndMap;
}

void put_limits(Emitter& out, const Limits& limits) {
  out << "limits" << BeginMap << "connections" << limits.connections << "handshakes" << limits.handshakes;
  out << "memory" << format_size(limits.memory) << "connections_per_address";
  out << (limits.connections_per_address ? std::to_string(*limits.connections_per_address) : "off");
  out << "handshakes_per_address";
  if (limits.handshakes_per_address) {
    out << Flow << BeginMap;
    put_rate_keys(out, *limits.handshakes_per_address);
    out << EndMap;
  } else {
    out << "off";
  }
  out << "buffer_memory" << format_size(limits.buffer_memory);
  out << "buffer_disk" << format_size(limits.buffer_disk);
  out << "header_bytes" << format_size(limits.header_bytes) << "header_count" << limits.header_count;
  out << "streams" << limits.streams;
  if (limits.records_per_key != Limits().records_per_key) out << "records_per_key" << limits.records_per_key;
  out << EndMap;
}

void put_process_keys(Emitter& out, const Config& config) {
  const auto kernel = [&](crypto::Cipher cipher) {
    return std::string(crypto::name(*config.kernels[static_cast<size_t>(cipher)]));
  };
  out << "workers" << config.workers;
  put_if_set(out, "user", config.user);
  put_if_set(out, "pid_file", config.pid_file);
  put_if_set(out, "buffer_directory", config.buffer_directory);
  out << "kernels" << Flow << BeginMap << "aes_gcm" << kernel(crypto::Cipher::kAes128Gcm);
  out << "chacha20_poly1305" << kernel(crypto::Cipher::kChaCha20Poly1305);
  out << "rsa" << std::string(crypto::name(*config.rsa_kernel)) << EndMap;
  out << "log" << Flow << BeginMap << "level" << word(config.log.level, kLevelNames);
  out << "format" << word(config.log.format, kFormatNames) << "access" << or_off(config.log.access);
  put_list(out, "access_fields", config.log.access_fields, &AccessField::name);
  if (config.log.redact_query.all) out << "redact_query" << "all";
  put_list(out, "redact_query", config.log.redact_query.parameters);
  out << EndMap;
  if (config.metrics_address) {
    out << "metrics" << BeginMap << "address" << YAML::DoubleQuoted << config.metrics_address->to_string()
        << EndMap;
  }
}

}  // namespace

std::string effective_yaml(const Config& config) {
  Emitter out(*config.environment);
  out << BeginMap;
  put_process_keys(out, config);
  out << "listeners" << BeginSeq;
  for (const Listener& listener : config.listeners) put_listener(out, listener, config);
  out << EndSeq;
  put_tls(out, *config.tls, /*with_certificates=*/true);
  out << "upstreams" << (config.upstreams.empty() ? Flow : YAML::Block) << BeginMap;
  for (const Upstream& upstream : config.upstreams) put_upstream(out, upstream);
  out << EndMap;
  put_networks(out, "trusted_proxies", config.trusted_proxies);
  put_if_set(out, "client_address_header", config.client_address_header.value_or(""));
  out << "timeouts" << BeginMap;
  for (const auto& [key, timeout] : kTimeouts) out << key << format_duration(config.timeouts.*timeout);
  out << "shutdown_delay" << format_duration(config.shutdown_delay) << "drain"
      << format_duration(config.drain) << EndMap;
  put_limits(out, config.limits);
  out << EndMap << YAML::Newline;
  return restore_variables({out.c_str(), out.size()}, *config.environment);
}

}  // namespace twostep::config
