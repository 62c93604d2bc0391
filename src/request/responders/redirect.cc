#include "request/responders/redirect.h"

#include "http/syntax.h"
#include "request/context.h"
#include "request/responders/acme_challenge.h"
#include "request/responders/fixed_reply.h"
#include "request/template.h"

namespace twostep::request {

std::unique_ptr<Responder> redirect_by_route(Context& context, http::ResponseHandler& handler) {
  if (const auto& redirect = context.route->templated_redirect)
    return reply_with(Reply::redirect(expand(redirect->to, context), redirect->status), context, handler);
  std::string location = context.route->redirect;
  if (context.route->redirects_whole_site() && context.request.target != "*")
    location += context.request.target;
  return reply_with(Reply::redirect(location), context, handler);
}

std::unique_ptr<Responder> redirect_to_https(Context& context, http::ResponseHandler& handler) {
  if (auto challenge = serve_acme_challenge(context, handler)) return challenge;
  const http::Request& request = context.request;
  const uint16_t port = context.frontend->listener().https_port;
  const std::string location =
      fmt::format("https://{}{}{}", http::host_of(request.authority),
                  port == 443 ? "" : fmt::format(":{}", port), request.target == "*" ? "/" : request.target);
  return reply_with(Reply::redirect(location), context, handler);
}

}  // namespace twostep::request
