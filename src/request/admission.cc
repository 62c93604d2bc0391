#include "request/admission.h"

#include <algorithm>

#include "http/syntax.h"
#include "request/route_rules.h"
#include "tls/server/context.h"

namespace twostep::proxy {
namespace {

constexpr std::string_view kAcmePath = "/.well-known/acme-challenge/";

/// RFC 8555 §8.3: base64url, which can name nothing outside the folder.
bool is_acme_token(std::string_view text) {
  return !text.empty() && text.size() <= 255 &&
         std::ranges::all_of(text, [](char c) { return is_alphanumeric(c) || c == '-' || c == '_'; });
}

/// RFC 9110 §7.4 and RFC 9113 §9.1.1. Only HTTP/2 clients send one name's requests down another's connection
/// and know to try again; an HTTP/1.1 Host that differs from the SNI is deliberate.
bool is_misdirected(const config::Listener& listener, const tls::Session& session, http::Version version,
                    std::string_view host) {
  if (!listener.tls->policy_covers(session, host)) return true;
  return version == http::Version::kHttp2 && !session.server_name.empty() && host != session.server_name &&
         !session.certificate_covers(host);
}

std::string redirect_location(const config::Route& route, std::string_view target) {
  return fmt::format("{}{}", route.redirect, route.redirects_whole_site() && target != "*" ? target : "");
}

/// RFC 9110 §7.6.2. Returns whether the request may go further.
bool count_hop(http::Request& request) {
  if (request.method != "OPTIONS" && request.method != "TRACE") return true;
  const auto hops = http::parse_length(request.headers.find("max-forwards").value_or(""));
  if (hops > 0U) request.headers.set("Max-Forwards", std::to_string(*hops - 1));
  return hops != 0U;
}

}  // namespace

Decision decide(const config::Listener& listener, const Router& router, const tls::Session& session,
                const std::optional<IpAddress>& client, http::Request& request) {
  const std::string host = canonical_host(http::host_of(request.authority));
  if (is_misdirected(listener, session, request.version, host)) {
    return {Reply::error(421, "this host needs a connection of its own")};
  }
  const auto found = router.route(host, request.target);
  if (!found) return {Reply::error(found.error().status, found.error().why)};
  const config::Route* route = *found;
  if (route == nullptr) return {Reply::error(404, "no route matches")};
  if (!admits(*route, client)) return {Reply::error(403), route};
  if (!route->upstream) return {Reply::redirect(redirect_location(*route, request.target)), route};

  const auto rivals = router.rivals(host, *route, request.target);
  if (!rivals) return {Reply::error(rivals.error().status, rivals.error().why), route};
  Decision decision{.route = route};
  if (!rivals->empty()) {
    auto reconciled = reconcile(*route, *rivals, client);
    if (!reconciled) return {Reply::error(reconciled.error().status, reconciled.error().why), route};
    decision.reconciled = std::move(*reconciled);
    decision.route = decision.reconciled.get();
  }

  if (decision.route->max_body && request.content_length > decision.route->max_body) {
    decision.action = Reply::error(kBodyTooLarge.status, kBodyTooLarge.why);
  } else if (!count_hop(request)) {
    decision.action = request.method == "OPTIONS" ? Reply{} : Reply::error(501);
  } else if (!session.client_certificate().empty() && listener.tls->policy_for(host).client_auth) {
    decision.action = Forward{session.client_certificate()};
  }
  return decision;
}

Decision decide_redirect(const config::Listener& listener, const http::Request& request) {
  const std::string_view target = request.target == "*" ? std::string_view("/") : request.target;
  if (!listener.acme_webroot.empty() && target.starts_with(kAcmePath)) {
    const std::string_view token = target.substr(0, target.find('?')).substr(kAcmePath.size());
    if (!is_acme_token(token) || (request.method != "GET" && !request.is_head())) return {Reply::error(404)};
    return {AcmeChallenge{fmt::format("{}{}{}", listener.acme_webroot, kAcmePath, token)}};
  }
  const std::string port = listener.https_port == 443 ? "" : fmt::format(":{}", listener.https_port);
  return {Reply::redirect(fmt::format("https://{}{}{}", http::host_of(request.authority), port, target))};
}

}  // namespace twostep::proxy
