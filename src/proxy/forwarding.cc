#include "proxy/forwarding.h"

#include <algorithm>
#include <ctime>

#include <event2/util.h>
#include <openssl/base64.h>
#include <openssl/rand.h>

#include "base/bytes.h"
#include "http/syntax.h"

namespace twostep::proxy {
namespace {

/// CGI and its heirs give "X_Real_IP" and "X-Real-IP" one variable, so all punctuation counts as a hyphen.
bool reads_as_prefix(std::string_view name, std::string_view prefix) {
  return name.size() >= prefix.size() &&
         std::equal(prefix.begin(), prefix.end(), name.begin(), [](char p, char c) {
           return p == '-' ? c == '-' || c == '_' || c == '.' : p == to_lower(c);
         });
}

bool reads_as(std::string_view name, std::string_view other) {
  return name.size() == other.size() && reads_as_prefix(name, other);
}

/// Only we may say these.
bool is_ours(http::Field field) {
  return reads_as_prefix(field.name, "x-tls-") || reads_as_prefix(field.name, "client-cert") ||
         reads_as(field.name, "x-request-id");
}

/// Only a trusted proxy may say these.
bool is_forwarding(http::Field field) {
  return reads_as_prefix(field.name, "x-forwarded-") || field.is("forwarded") ||
         reads_as(field.name, "x-real-ip");
}

std::string base64(Bytes bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<uint8_t*>(text.data()), bytes.data(), bytes.size()));
  return text;
}

/// An entry of X-Forwarded-For, which some balancers write with a port.
std::optional<IpAddress> parse_hop(std::string_view text) {
  if (const auto ip = IpAddress::parse(text)) return ip;
  const std::string_view host = http::host_of(text);
  return IpAddress::parse(host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2)
                                                                       : host);
}

void apply(const config::HeaderRules& rules, http::Headers& headers) {
  for (const std::string& name : rules.remove) headers.remove(name);
  for (const auto& [name, value] : rules.set) headers.set(name, value);
}

void add_forwarding(http::Request& request, const Origin& origin, bool trusted) {
  http::Headers& headers = request.headers;
  std::string chain = trusted ? headers.join("x-forwarded-for") : "";
  if (origin.peer) chain += (chain.empty() ? "" : ", ") + origin.peer->ip.to_string();
  if (trusted) headers.remove("x-forwarded-for");
  if (!chain.empty()) headers.add("X-Forwarded-For", chain);
  if (!trusted || !headers.find("x-forwarded-proto")) headers.add("X-Forwarded-Proto", "https");
  if (!trusted || !headers.find("x-forwarded-host")) headers.add("X-Forwarded-Host", request.authority);
  // RFC 9110 §7.6.3
  const bool is_http2 = request.version == http::Version::kHttp2;
  headers.add("Via", is_http2                                    ? "2 twostep"
                     : request.version == http::Version::kHttp11 ? "1.1 twostep"
                                                                 : "1.0 twostep");
}

void add_tls(http::Headers& headers, const tls::Session& session, std::string_view certificate) {
  headers.add("X-TLS-Version", session.version_name());
  headers.add("X-TLS-Cipher", session.suite_name());
  headers.add("X-TLS-Leaning", session.leaning_name());
  headers.add("X-TLS-Reason", session.reason_name());
  if (!certificate.empty()) {
    headers.add("Client-Cert", ":" + base64(as_bytes(certificate)) + ":");  // RFC 9440 §2.2
  }
}

void prepare_upgrade(http::Request& request) {
  // After a switch to HTTP/2 or TLS, further requests would reach the backend unseen by any route. A body
  // would leave it unclear where the new protocol starts. An upgrade may always be ignored (RFC 9110 §7.8).
  for (std::string_view protocols = request.upgrade; !protocols.empty();) {
    const std::string_view protocol = http::take_element(protocols);
    const http::Field offered{.name = protocol.substr(0, protocol.find('/'))};
    if (request.has_body || offered.is("h2c") || offered.is("h2") || offered.is("http") ||
        offered.is("tls")) {
      return request.upgrade.clear();
    }
  }
  if (request.version == http::Version::kHttp2) {
    // RFC 8441 §5 does without the key that an HTTP/1.1 backend expects.
    std::array<uint8_t, 16> key{};
    RAND_bytes(key.data(), key.size());
    request.headers.set("Sec-WebSocket-Key", base64(key));
  }
}

std::string_view current_date() {
  thread_local std::time_t formatted_at = 0;
  thread_local std::array<char, 32> text{};
  const std::time_t now = std::time(nullptr);
  if (std::exchange(formatted_at, now) != now) evutil_date_rfc1123(text.data(), text.size(), nullptr);
  return text.data();
}

}  // namespace

Requester identify(const Origin& origin, const http::Headers& headers,
                   std::span<const Network> trusted_proxies) {
  Requester requester{.ip = origin.ip()};
  requester.via_trusted_proxy = requester.ip && any_contains(trusted_proxies, *requester.ip);
  if (!requester.via_trusted_proxy) return requester;

  const std::string joined = headers.join("x-forwarded-for");
  for (std::string_view chain = joined;
       !chain.empty() && requester.ip && any_contains(trusted_proxies, *requester.ip);) {
    const size_t comma = chain.rfind(',');
    // A hop that cannot be read leaves the client unknown, and not as privileged as the proxy.
    requester.ip = parse_hop(http::trim_blanks(chain.substr(comma + 1)));
    chain = chain.substr(0, comma == std::string_view::npos ? 0 : comma);
  }
  return requester;
}

std::optional<std::string_view> inherited_request_id(const Requester& requester,
                                                     const http::Headers& headers) {
  const auto id = requester.via_trusted_proxy ? headers.find("x-request-id") : std::nullopt;
  return id && !id->empty() ? id : std::nullopt;
}

void prepare_request(http::Request& request, const Origin& origin, const Requester& requester,
                     std::string_view request_id, const config::HeaderRules& rules) {
  const bool trusted = requester.via_trusted_proxy;
  request.headers.remove_if(
      [trusted](http::Field field) { return is_ours(field) || (!trusted && is_forwarding(field)); });
  if (request.version == http::Version::kHttp10) request.headers.remove("expect");  // RFC 9110 §10.1.1
  if (!request.upgrade.empty()) prepare_upgrade(request);
  add_forwarding(request, origin, trusted);
  request.headers.add("X-Request-Id", request_id);
  add_tls(request.headers, *origin.session, requester.certificate);

  if (rules.set.empty() && rules.remove.empty()) return;
  apply(rules, request.headers);
  if (const auto host = request.headers.find("host")) {
    request.authority = *host;
    request.headers.remove("host");
  }
}

void prepare_request_trailers(http::Headers& trailers, const config::HeaderRules& rules) {
  trailers.remove_if([](http::Field field) { return is_ours(field) || is_forwarding(field); });
  for (const std::string& name : rules.remove) trailers.remove(name);
  for (const auto& [name, value] : rules.set) trailers.remove(name);
}

void prepare_response(http::Response& response, const config::HeaderRules* rules) {
  if (!response.headers.find("date")) response.headers.add("Date", current_date());  // RFC 9110 §6.6.1
  if (rules != nullptr) apply(*rules, response.headers);
}

}  // namespace twostep::proxy
