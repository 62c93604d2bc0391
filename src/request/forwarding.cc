#include "request/forwarding.h"

#include <algorithm>
#include <ctime>

#include <event2/util.h>
#include <openssl/base64.h>
#include <openssl/rand.h>

#include "base/bytes.h"
#include "http/syntax.h"

namespace twostep::proxy {
namespace {

bool passes_for_prefix(http::Field field, std::string_view prefix) {
  return http::same_name(field.name.substr(0, prefix.size()), prefix);
}

/// Only we may say these.
bool is_ours(http::Field field) {
  return passes_for_prefix(field, "x-tls-") || passes_for_prefix(field, "client-cert") ||
         field.passes_for("x-request-id");
}

bool names_client(http::Field field) {
  return field.passes_for("x-forwarded-for") || field.passes_for("forwarded") ||
         field.passes_for("x-real-ip");
}

/// Only a trusted proxy may say these.
bool is_forwarding(http::Field field) {
  return passes_for_prefix(field, "x-forwarded-") || names_client(field);
}

/// Whether a field makes a claim that its sender has no right to.
bool is_forged(http::Field field, bool trusted, const std::optional<std::string>& address_header) {
  if (is_ours(field)) return true;
  if (address_header && (field.passes_for(*address_header) || names_client(field))) {
    return !trusted || !field.is(*address_header);
  }
  // A proxy overwrites these under their usual spelling, and passes any other on from its own client.
  return is_forwarding(field) && (!trusted || !std::ranges::all_of(field.name, [](char c) {
           return is_alphanumeric(c) || c == '-';
         }));
}

std::string base64(Bytes bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<uint8_t*>(text.data()), bytes.data(), bytes.size()));
  return text;
}

/// Whether the rules remove or set a name that `matches` accepts.
template <typename Predicate>
bool mentions(const config::HeaderRules& rules, Predicate matches) {
  return std::ranges::any_of(rules.remove, matches) ||
         std::ranges::any_of(rules.set, [&](const auto& rule) { return matches(rule.first); });
}

bool is_ruled_out(const config::HeaderRules& rules, http::Field field) {
  return mentions(rules, [field](std::string_view name) { return field.passes_for(name); });
}

void add_set_fields(const config::HeaderRules& rules, http::Headers& headers) {
  for (const auto& [name, value] : rules.set) headers.add(name, value);
}

void apply_request_rules(const config::HeaderRules& rules, http::Request& request) {
  request.headers.remove_if([&](http::Field field) {
    // A rule against a forgery such as X_Forwarded_For must not take the real field with it.
    if (is_generated(field.name)) {
      return mentions(rules, [field](std::string_view name) { return field.is(name); });
    }
    return is_ruled_out(rules, field);
  });
  add_set_fields(rules, request.headers);
  if (const auto host = request.headers.find("host")) {
    request.authority = *host;
    request.headers.remove("host");
  }
}

void add_forwarding(http::Request& request, const Peer& peer, const Requester& requester) {
  http::Headers& headers = request.headers;
  const bool trusted = requester.via_trusted_proxy;
  std::string chain = trusted ? headers.join("x-forwarded-for") : "";
  // Another header named the client. "unknown" keeps the backend from taking the proxy for it.
  if (chain.empty() && requester.ip != peer.ip())
    chain = requester.ip ? requester.ip->to_string() : "unknown";
  if (peer.address) chain += (chain.empty() ? "" : ", ") + peer.address->ip.to_string();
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

bool is_generated(std::string_view name) {
  const http::Field field{name};
  return is_ours(field) || field.passes_for("x-forwarded-for") || field.passes_for("x-forwarded-proto") ||
         field.passes_for("x-forwarded-host");
}

void prepare_request(http::Request& request, const Peer& peer, const Requester& requester,
                     std::string_view request_id, const config::Config& config, const config::Route& route) {
  request.headers.remove_if([&](http::Field field) {
    return is_forged(field, requester.via_trusted_proxy, config.client_address_header);
  });
  if (request.version == http::Version::kHttp10) request.headers.remove("expect");  // RFC 9110 §10.1.1
  if (!request.upgrade.empty()) prepare_upgrade(request);
  add_forwarding(request, peer, requester);
  request.headers.add("X-Request-Id", request_id);
  add_tls(request.headers, *peer.session, requester.certificate);
  if (!route.request_headers.empty()) apply_request_rules(route.request_headers, request);
}

void prepare_request_trailers(http::Headers& trailers, const config::Config& config,
                              const config::Route& route) {
  trailers.remove_if([&](http::Field field) {
    return is_forged(field, /*trusted=*/false, config.client_address_header) ||
           is_ruled_out(route.request_headers, field);
  });
}

void prepare_response(http::Response& response, const config::Route* route) {
  if (!response.headers.find("date")) response.headers.add("Date", current_date());  // RFC 9110 §6.6.1
  if (route == nullptr) return;
  filter_response_fields(response.headers, *route);
  add_set_fields(route->response_headers, response.headers);
}

void filter_response_fields(http::Headers& fields, const config::Route& route) {
  if (route.response_headers.empty()) return;
  fields.remove_if([&](http::Field field) { return is_ruled_out(route.response_headers, field); });
}

}  // namespace twostep::proxy
