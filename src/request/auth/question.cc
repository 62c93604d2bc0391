#include "request/auth/question.h"

#include "base/host_map.h"
#include "http/syntax.h"
#include "request/auth/identity_headers.h"
#include "request/context.h"
#include "request/routing/path.h"

namespace twostep::request {
namespace {

/// Some service takes each of these for the proxy's word.
bool describes_request(http::Field field) {
  return field.passes_for_prefix("x-forwarded-") || field.passes_for_prefix("x-original-") ||
         field.passes_for("forwarded") || field.passes_for("x-real-ip") || field.passes_for("x-scheme") ||
         field.passes_for("x-auth-request-redirect");
}

/// These are about the client's body or resource, and could make the service wait, or answer 304 or 416.
bool concerns_content(http::Field field) {
  return field.is("expect") || field.is("trailer") || field.is("content-encoding") || field.is("range") ||
         starts_with_ignoring_case(field.name, "if-");
}

/// A service needs these even if it also gives them, as one does that trades a password for a token.
bool is_credential(http::Field field) { return field.is("authorization") || field.is("cookie"); }

/// In the form that chose the route, since a service's rules may not know the others.
std::string judged_authority(std::string_view authority) {
  const std::string_view host = http::host_of(authority);
  return canonical_host(host).append(authority.substr(host.size()));
}

/// Appends the backend's target, behind the prefix that was stripped from it.
void append_judged_target(std::string& url, const Context& context) {
  if (context.route->strips()) url += encode_path(context.route->path_prefix);
  url += context.request.target == "*" ? std::string_view("/") : context.request.target;
}

}  // namespace

bool settle_target(std::string& target) {
  const std::string_view path = std::string_view(target).substr(0, target.find('?'));
  if (target == "*" || has_one_reading(path, 0)) return true;
  auto resolved = resolve_dots(path);
  if (!resolved || may_still_climb(*resolved)) return false;
  // A URL parser takes what follows two slashes for a host.
  resolved->erase(0, std::min(resolved->find_first_not_of('/'), resolved->size()) - 1);
  if (resolved->starts_with("/\\")) return false;
  target.replace(0, path.size(), *resolved);
  return true;
}

void drop_stated_targets(http::Headers& fields) {
  fields.remove_if([](http::Field field) {
    return field.passes_for("x-original-url") || field.passes_for("x-original-uri") ||
           field.passes_for("x-original-method") || field.passes_for("x-rewrite-url") ||
           field.passes_for("x-forwarded-uri") || field.passes_for("x-forwarded-method");
  });
}

http::Request make_question(const config::Auth& auth, const Context& context) {
  const http::Request& request = context.request;
  http::Request question;
  question.method = "GET";
  question.target = auth.path;
  question.authority = judged_authority(request.authority);

  http::Headers& fields = question.headers;
  const IdentityNames claims(context.frontend->config(), *context.route);
  fields = request.headers;
  fields.remove_if([&](http::Field field) {
    return describes_request(field) || concerns_content(field) ||
           (claims.contains(field.name) && !is_credential(field));
  });

  constexpr std::string_view kScheme = "https://";
  std::string url;
  url.reserve(kScheme.size() + question.authority.size() + context.route->path_prefix.size() +
              request.target.size());
  const size_t target_start = url.append(kScheme).append(question.authority).size();
  append_judged_target(url, context);
  fields.add("X-Forwarded-Method", request.method);
  fields.add("X-Forwarded-Proto", "https");
  fields.add("X-Forwarded-Host", question.authority);
  fields.add("X-Forwarded-Uri", std::string_view(url).substr(target_start));
  fields.add("X-Original-Method", request.method);
  fields.add("X-Original-URL", url);
  // No chain: Authelia believes its first address, which anyone can write. Without these fields, a service
  // would take twostep for the client.
  const std::string client = context.requester.ip ? context.requester.ip->to_string() : "unknown";
  fields.add("X-Forwarded-For", client);
  fields.add("X-Real-IP", client);
  return question;
}

}  // namespace twostep::request
