#include <algorithm>

#include "base/features.h"
#include "base/text.h"
#include "config/scalars.h"
#include "config/sections/sections.h"
#include "config/tls_settings.h"

namespace twostep::config {
namespace {

constexpr size_t kMaxListeners = 4096;

/// What listeners take from the top level.
struct Inheritance {
  const Config& top;
  UpstreamIndex upstreams;
};

std::string in_mode(Mode mode) { return fmt::format("in {} mode", kModeNames[static_cast<size_t>(mode)]); }

void read_identity(Section& section, const std::vector<Listener>& others, Listener& listener) {
  const Value address = section.require("address", "\":443\"");
  if (read_listen_address(address, others, listener.address)) listener.name = *address.text();
  const Value name = section["name"];
  if (name.read(listener.name, parse_name) && name.text() != address.text() &&
      std::ranges::count(others, listener.name, &Listener::name) > 0) {
    name.error("another listener is named {}; give each its own name", quote(listener.name));
  }
}

void read_listener_timeouts(const Value& value, Listener& listener) {
  Section section(value);
  section.refuse({"shutdown_delay", "drain"}, "on a listener, only at the top level");
  if (listener.mode == Mode::kTcp) section.refuse({"request_header", "stream"}, in_mode(listener.mode));
  if (listener.mode == Mode::kRedirect)
    section.refuse({"connect", "upstream", "tunnel", "stream"}, in_mode(listener.mode));
  read_timeouts(section, listener.timeouts);
}

std::vector<Network> read_proxy_protocol(const Value& value) {
  if (value.is_off()) return {};
  Section section(value);
  return read_networks(section.require("from", "[10.0.0.0/8]"),
                       "list the balancers that send a PROXY header");
}

std::vector<std::string> read_alpn(const Value& value, Mode mode) {
  if (mode == Mode::kTcp) {
    return Value::read_each<std::string>(value.items(), [](std::string_view text) -> Result<std::string> {
      if (text.size() > 255) return fail("the protocol name is too long; use at most 255 bytes");
      return std::string(text);
    });
  }
  if (!value) return tls::Alpn::http().protocols;
  auto offered = Value::read_each<std::string>(
      value.some_items("write [http/1.1] to turn HTTP/2 off"),
      [](std::string_view text) -> Result<std::string> {
        if (text == "h2" || text == "http/1.1") return std::string(text);
        return fail("http mode does not speak {}; write h2 or http/1.1, or use mode: tcp", quote(text));
      });
  if (std::ranges::count(offered, "http/1.1") > 0) offered.emplace_back("http/1.0");
  return offered;
}

std::optional<Http3> read_http3(const Value& value, const Listener& listener) {
  if (!value || value.is_off()) return std::nullopt;
  Http3 http3;
  if (value.is(YamlNode::Kind::kMap)) {
    Section(value)["public_port"].read(http3.public_port, Count{1, UINT16_MAX});
  } else if (!value.is_on()) {
    value.error("http3 must be true, false or a map such as {{public_port: 443}}");
  }
  if (std::holds_alternative<UnixPath>(listener.address.address)) {
    value.error("http3 needs a UDP port, which a Unix socket lacks; remove this key");
  } else if (!kHasHttp3) {
    value.warn(
        "this twostep was built without HTTP/3, so the listener serves TCP alone; run deploy/http3.sh, which "
        "fetches ngtcp2 and nghttp3, and build again");
  } else if (!listener.proxy_protocol_from.empty()) {
    value.warn(
        "UDP carries no PROXY header, so HTTP/3 clients will have the balancer's address unless it keeps "
        "theirs; "
        "see docs/deployment.md");
  }
  return http3;
}

bool fits(const tls::Suite& suite, const tls::Credential& credential) {
  return (suite.exchange == tls::Exchange::kEcdheEcdsa) == (credential.key_type() != tls::KeyType::kRsa);
}

/// A list of RSA suites beside an ECDSA certificate looks right, and shuts out every TLS 1.2 client.
void warn_of_unusable_suites(const Value& where, const TlsSettings& settings) {
  const tls::Policy policy = settings.policy.applied_to({});
  if (policy.min_version != tls::Version::kTls12 || policy.ciphers.empty()) return;
  for (const tls::CredentialPtr& credential : settings.certificates->credentials) {
    const auto usable = [&](const tls::Suite& suite) {
      return policy.ciphers.contains(suite) && fits(suite, *credential);
    };
    if (std::ranges::none_of(tls::all_suites(), usable)) {
      where.warn(
          "no suite in ciphers fits the {} key of {}, so TLS 1.2 clients cannot use it; add one that does",
          credential->key_name(), credential->files().cert);
    }
  }
}

void set_up_tls(const Value& entry, const Value& own, const Inheritance& inherited, Listener& listener) {
  listener.tls = inherited.top.tls;
  if (own.is_off()) return own.error("only mode: redirect is served without TLS; remove this key");
  if (own) {
    auto settings = std::make_shared<TlsSettings>(*listener.tls);
    read_tls(own, *settings);
    listener.tls = std::move(settings);
  }
  const TlsSettings& settings = *listener.tls;
  if (!settings.has_list && !settings.has_directory && settings.certificates->acme == nullptr) {
    entry.error(
        "this listener has no certificate; add tls: {{certificates: [{{cert: fullchain.pem, key: "
        "privkey.pem}}]}}, or tls: {{acme: {{names: [example.com], accept_terms: true}}}}");
  }
  if (!entry.reading().errors.empty()) return;
  warn_of_unusable_suites(entry, settings);
  warn_of_uncovered_public_names(entry, settings);
}

void read_redirect_keys(Section& section, Listener& listener) {
  section.refuse({"upstream", "routes", "route_defaults", "error_pages", "alpn", "http3", "tls"},
                 in_mode(listener.mode));
  section["https_port"].read(listener.https_port, Count{1, UINT16_MAX});
  section["acme_webroot"].read_folder_path(listener.acme_webroot);
}

void read_proxy_keys(const Value& entry, Section& section, const Inheritance& inherited, Listener& listener) {
  section.refuse({"https_port", "acme_webroot"}, in_mode(listener.mode));
  const Value upstream = section["upstream"];
  listener.upstream = inherited.upstreams.find(upstream);
  const Value routes = section["routes"];
  const Value defaults = section["route_defaults"];
  listener.routes = read_routes(routes, defaults, listener, static_cast<bool>(upstream), inherited.upstreams);
  if (!upstream && listener.routes.empty()) {
    entry.warn("this listener has neither upstream nor routes, so it serves nothing; add upstream: NAME");
  }
  listener.alpn = read_alpn(section["alpn"], listener.mode);
  if (listener.mode == Mode::kTcp) section.refuse({"http3", "error_pages"}, in_mode(listener.mode));
  listener.error_pages = read_error_pages(section["error_pages"]);
  listener.http3 = read_http3(section["http3"], listener);
  set_up_tls(entry, section["tls"], inherited, listener);
  if (entry.reading().errors.empty()) warn_of_route_mistakes(routes, defaults, listener, inherited.top);
}

Listener read_listener(const Value& entry, const std::vector<Listener>& others,
                       const Inheritance& inherited) {
  Listener listener{.timeouts = inherited.top.timeouts};
  Section section(entry);
  read_identity(section, others, listener);
  if (const Value mode = section["mode"]; mode && !mode.choose(listener.mode, kModeNames)) {
    section.ignore("");  // Which keys belong here depends on the mode.
    return listener;
  }
  listener.proxy_protocol_from = read_proxy_protocol(section["proxy_protocol"]);
  read_listener_timeouts(section["timeouts"], listener);
  if (listener.mode == Mode::kRedirect) {
    read_redirect_keys(section, listener);
  } else if (entry.is(YamlNode::Kind::kMap)) {
    read_proxy_keys(entry, section, inherited, listener);
  }
  return listener;
}

}  // namespace

std::vector<Listener> read_listeners(const Value& value, const Config& top) {
  const Inheritance inherited{top, UpstreamIndex(top.upstreams)};
  std::vector<Listener> listeners;
  constexpr std::string_view kExample = R"({address: ":443", upstream: app})";
  const std::vector<Value> entries = value.is(YamlNode::Kind::kScalar)
                                         ? value.maps(kExample)
                                         : value.some_items(fmt::format("add one such as {}", kExample));
  if (entries.size() > kMaxListeners) {
    value.error("there are more than {} listeners; serve many sites from one, with routes", kMaxListeners);
    return listeners;
  }
  for (const Value& entry : entries) listeners.push_back(read_listener(entry, listeners, inherited));
  return listeners;
}

}  // namespace twostep::config
