#include "request/pipeline.h"

#include "request/auth/forward_auth.h"
#include "request/auth/identity_headers.h"
#include "request/buffering/buffered_forward.h"
#include "request/responders/fixed_reply.h"
#include "request/responders/forward.h"
#include "request/responders/redirect.h"
#include "request/routing/path.h"
#include "request/steps/address_rules.h"
#include "request/steps/body_limit.h"
#include "request/steps/compression.h"
#include "request/steps/forwarding.h"
#include "request/steps/header_rules.h"
#include "request/steps/location_rewrite.h"
#include "request/steps/rate_limit.h"

namespace twostep::request {

Pipeline make_pipeline(const config::Config& config, const config::Listener& listener,
                       const config::Route& route, const std::shared_ptr<overload::RateTable>& rates) {
  Pipeline pipeline;
  // First, so that its filter sees the response as all the others leave it.
  if (route.compress) pipeline.add<Compression>(*route.compress);
  if (route.has_address_rules()) pipeline.add<AddressRules>(route);
  if (route.max_body) pipeline.add<BodyLimit>(*route.max_body);
  if (route.upstream || route.auth) pipeline.add<Forwarding>();

  const IdentityNames identity(config, route);
  const bool limits_users = route.rate_limit && identity.contains(route.rate_limit->header);
  if (route.rate_limit && !limits_users) pipeline.add<RateLimit>(listener, route, rates);
  if (route.auth) {
    pipeline.add<ForwardAuth>(*route.auth);
    pipeline.rules_to_auth = pipeline.rules.size();
  }
  pipeline.judging_steps = pipeline.steps.size();
  if (!identity.empty()) pipeline.add<IdentityHeaders>(identity);
  if (limits_users) pipeline.add<RateLimit>(listener, route, rates);

  if (route.rewrite_location && route.strips()) pipeline.add<ForwardedPrefix>(route);
  if (!route.request_headers.empty()) pipeline.add<RequestHeaderRules>(route);
  if (!route.response_headers.empty()) pipeline.add<ResponseHeaderRules>(route.response_headers);
  if (route.rewrite_location) pipeline.add<LocationRewrite>(route);

  if (listener.mode == config::Mode::kRedirect) {
    pipeline.make_responder = redirect_to_https;
  } else if (route.buffer_request) {
    pipeline.make_responder = buffer_and_forward;
  } else if (route.respond) {
    pipeline.make_responder = respond_by_route;
  } else {
    pipeline.make_responder = route.upstream ? forward_to_upstream : redirect_by_route;
  }
  return pipeline;
}

void Plan::add_rival(const Pipeline& rival, Rival::Kind kind) {
  for (size_t i = 0; i < rival.rules.size(); ++i) {
    const size_t place = i < rival.rules_to_auth ? early_rival_rules_++ : rival_rules_.size();
    rival_rules_.insert(rival_rules_.begin() + static_cast<ptrdiff_t>(place), {rival.rules[i], kind});
  }
}

Verdict Plan::advance(Context& context, Continuation& continuation) {
  if (next_rival_rule_ < early_rival_rules_) {
    Verdict verdict = advance_to(pipeline_->judging_steps, early_rival_rules_, context, continuation);
    if (!std::holds_alternative<Continue>(verdict)) return verdict;
  }
  return advance_to(pipeline_->steps.size(), rival_rules_.size(), context, continuation);
}

Verdict Plan::advance_to(size_t steps, size_t rival_rules, Context& context, Continuation& continuation) {
  while (next_step_ < steps) {
    Verdict verdict = pipeline_->steps[next_step_++]->on_request(context, continuation);
    if (!std::holds_alternative<Continue>(verdict)) return verdict;
  }
  if (ambiguous_) return Reply::error(400, kAmbiguousPath);
  while (next_rival_rule_ < rival_rules) {
    const auto [rule, kind] = rival_rules_[next_rival_rule_++];
    Verdict verdict = rule->on_rival_request(context, kind, continuation);
    if (!std::holds_alternative<Continue>(verdict)) return verdict;
  }
  return Continue{};
}

void Plan::filter_trailers(const Context& context, http::Headers& trailers) const {
  if (trailers.empty()) return;
  for (const auto& step : pipeline_->steps) step->on_request_trailers(context, trailers);
  for (const RivalRule& rival : rival_rules_) rival.rule->on_request_trailers(context, trailers);
}

}  // namespace twostep::request
