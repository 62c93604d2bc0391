#include "request/dispatcher.h"

#include "http/syntax.h"
#include "request/context.h"
#include "tls/server/context.h"

namespace twostep::request {
namespace {

std::unique_ptr<const config::Route> fallback_of(const config::Listener& listener) {
  if (!listener.upstream && listener.mode != config::Mode::kRedirect) return nullptr;
  return std::make_unique<config::Route>(
      config::Route{.upstream = listener.upstream, .timeouts = listener.timeouts});
}

}  // namespace

Dispatcher::Dispatcher(std::shared_ptr<const config::Config> config, size_t listener,
                       std::shared_ptr<const tls::ServerContext> tls,
                       std::shared_ptr<const overload::RateLimiter> handshake_limiter,
                       const PipelineFactory& factory)
    : config_(std::move(config)),
      listener_(config_->listeners[listener]),
      tls_(std::move(tls)),
      handshake_limiter_(std::move(handshake_limiter)),
      fallback_(fallback_of(listener_)),
      pipelines_(make_pipelines(factory)),
      keeps_targets_(
          std::ranges::any_of(pipelines_, [](const auto& entry) { return entry.first->kept.target; })),
      router_(listener_.routes, fallback_.get(), config_->upstreams,
              [this](const config::Route& route) { return !pipelines_.at(&route).rules.empty(); }) {}

Dispatcher::Pipelines Dispatcher::make_pipelines(const PipelineFactory& factory) const {
  Pipelines pipelines;
  for (const config::Route& route : listener_.routes) pipelines.emplace(&route, factory(listener_, route));
  if (fallback_) pipelines.emplace(fallback_.get(), factory(listener_, *fallback_));
  return pipelines;
}

/// RFC 9110 §7.4 and RFC 9113 §9.1.1. Only multiplexing clients send one name's requests down another's
/// connection and know to try again; an HTTP/1.1 Host that differs from the SNI is deliberate.
bool Dispatcher::is_misdirected(const Context& context, std::string_view host) const {
  const tls::Session& session = *context.peer().session;
  if (!tls_->policy_covers(session, host)) return true;
  return http::is_multiplexed(context.request.version) && !session.server_name.empty() &&
         host != session.server_name && !session.certificate_covers(host);
}

tl::expected<Plan, Reply> Dispatcher::dispatch(Context& context) const {
  http::Request& request = context.request;
  const std::string host = canonical_host(http::host_of(request.authority));
  if (tls_) {
    if (is_misdirected(context, host))
      return tl::unexpected(Reply::error(421, "this host needs a connection of its own"));
    // A certificate that was shown for another name does not speak for a host that asks for none.
    const std::string_view certificate = context.peer().session->client_certificate();
    context.record.has_certificate = !certificate.empty() && tls_->policy_for(host).client_auth;
    if (context.record.has_certificate) context.requester.certificate = certificate;
  }
  const auto route = router_.route(host, request.method, request.target);
  if (!route) return tl::unexpected(route.error());
  context.route = *route;
  context.keep_fields(context.route->kept);

  Plan plan(pipelines_.at(context.route));
  if (!context.route->upstream) return plan;  // No backend will read the path.
  if (const auto rivals = router_.rivals(host, request.method, *context.route, request.target)) {
    for (const Rival& rival : *rivals) {
      plan.add_rival(pipelines_.at(rival.route), rival.kind);
      context.keep_fields(rival.route->kept);
    }
  } else if (rivals.error().status == 405) {
    return tl::unexpected(rivals.error());
  } else {
    plan.refuse_ambiguous();
  }
  return plan;
}

}  // namespace twostep::request
