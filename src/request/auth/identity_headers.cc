#include "request/auth/identity_headers.h"

#include "request/context.h"

namespace twostep::request {

IdentityNames::IdentityNames(const config::Config& config, const config::Route& route) {
  if (route.upstream) {
    names_ = config.upstreams[*route.upstream].identity_headers;
  } else if (route.auth) {
    names_ = route.auth->copy_headers;
  }
}

Verdict IdentityHeaders::on_request(Context& context, Continuation&) const {
  names_.drop_from(context.request.headers);
  const http::Headers granted = std::move(context.grant.fields);
  for (const http::Field field : granted) context.request.headers.add(field);
  // Templates and the log read the record. A route that strips its prefix may take another's templates.
  const config::Route& route = *context.route;
  if (route.kept.fields.empty() && !route.strips() && context.frontend->config().log.kept.fields.empty())
    return Continue{};
  for (const http::Field field : granted) context.record.fields.set(field.name, granted.join(field.name));
  return Continue{};
}

}  // namespace twostep::request
