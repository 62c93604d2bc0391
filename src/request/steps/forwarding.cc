#include "request/steps/forwarding.h"

#include <algorithm>

#include <openssl/rand.h>

#include "base/bytes.h"
#include "http/syntax.h"
#include "request/context.h"
#include "tls/base64.h"

namespace twostep::request {
namespace {

/// Only we may say these.
bool is_ours(http::Field field) {
  return field.passes_for_prefix("x-tls-") || field.passes_for_prefix("client-cert") ||
         field.passes_for("x-request-id");
}

bool names_client(http::Field field) {
  return field.passes_for("x-forwarded-for") || field.passes_for("forwarded") ||
         field.passes_for("x-real-ip");
}

/// Only a trusted proxy may say these.
bool is_forwarding(http::Field field) {
  return field.passes_for_prefix("x-forwarded-") || names_client(field);
}

/// RFC 9110 §7.6.2. Returns whether the request may go further.
bool count_hop(http::Request& request) {
  if (request.method != "OPTIONS" && request.method != "TRACE") return true;
  const auto hops = http::parse_length(request.headers.find("max-forwards").value_or(""));
  if (hops > 0U) request.headers.set("Max-Forwards", std::to_string(*hops - 1));
  return hops != 0U;
}

void add_forwarding(http::Request& request, const net::Peer& peer, const Requester& requester) {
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
  headers.add("Via", std::string(http::number(request.version)) + " twostep");  // RFC 9110 §7.6.3
}

void add_tls(http::Headers& headers, const tls::Session& session, std::string_view certificate) {
  headers.add("X-TLS-Version", session.version_name());
  headers.add("X-TLS-Cipher", session.suite_name());
  headers.add("X-TLS-Leaning", session.leaning_name());
  headers.add("X-TLS-Reason", session.reason_name());
  if (!certificate.empty()) {
    headers.add("Client-Cert", ":" + tls::base64(as_bytes(certificate)) + ":");  // RFC 9440 §2.2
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
  if (request.is_extended_connect()) {
    // RFC 8441 §5 does without the key that an HTTP/1.1 backend expects.
    std::array<uint8_t, 16> key{};
    RAND_bytes(key.data(), key.size());
    request.headers.set("Sec-WebSocket-Key", tls::base64(key));
  }
}

}  // namespace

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

bool is_generated(std::string_view name) {
  const http::Field field{name};
  return is_ours(field) || field.passes_for("x-forwarded-for") || field.passes_for("x-forwarded-proto") ||
         field.passes_for("x-forwarded-host");
}

Verdict Forwarding::on_request(Context& context, Continuation&) const {
  http::Request& request = context.request;
  if (!count_hop(request)) return request.method == "OPTIONS" ? Reply{} : Reply::error(501);
  const auto& address_header = context.frontend->config().client_address_header;
  request.headers.remove_if([&](http::Field field) {
    return is_forged(field, context.requester.via_trusted_proxy, address_header);
  });
  if (request.version == http::Version::kHttp10) request.headers.remove("expect");  // RFC 9110 §10.1.1
  if (!request.upgrade.empty()) prepare_upgrade(request);
  add_forwarding(request, context.peer(), context.requester);
  request.headers.add("X-Request-Id", context.record.id);
  add_tls(request.headers, *context.peer().session, context.requester.certificate);
  return Continue{};
}

void Forwarding::on_request_trailers(const Context& context, http::Headers& trailers) const {
  const auto& address_header = context.frontend->config().client_address_header;
  trailers.remove_if([&](http::Field field) { return is_forged(field, /*trusted=*/false, address_header); });
}

}  // namespace twostep::request
