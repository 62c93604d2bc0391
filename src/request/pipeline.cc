#include "request/pipeline.h"

#include "request/buffering/buffered_forward.h"
#include "request/responders/forward.h"
#include "request/responders/redirect.h"
#include "request/routing/path.h"
#include "request/steps/address_rules.h"
#include "request/steps/body_limit.h"
#include "request/steps/forwarding.h"
#include "request/steps/header_rules.h"
#include "request/steps/rate_limit.h"

namespace twostep::request {

Pipeline make_pipeline(const config::Listener& listener, const config::Route& route,
                       const std::shared_ptr<overload::RateTable>& rates) {
  Pipeline pipeline;
  if (route.has_address_rules()) pipeline.add<AddressRules>(route);
  if (route.max_body) pipeline.add<BodyLimit>(*route.max_body);
  if (route.upstream) pipeline.add<Forwarding>();
  if (route.rate_limit) pipeline.add<RateLimit>(listener, route, rates);
  if (!route.request_headers.empty()) pipeline.add<RequestHeaderRules>(route);
  if (!route.response_headers.empty()) pipeline.add<ResponseHeaderRules>(route.response_headers);

  if (listener.mode == config::Mode::kRedirect) {
    pipeline.make_responder = redirect_to_https;
  } else if (route.buffer_request) {
    pipeline.make_responder = buffer_and_forward;
  } else {
    pipeline.make_responder = route.upstream ? forward_to_upstream : redirect_by_route;
  }
  return pipeline;
}

void Plan::add_rival(const Pipeline& rival, Rival::Kind kind) {
  for (const Rule* rule : rival.rules) rival_rules_.push_back({rule, kind});
}

Verdict Plan::advance(Context& context, Continuation& continuation) {
  const auto& steps = pipeline_->steps;
  while (next_ < steps.size()) {
    Verdict verdict = steps[next_++]->on_request(context, continuation);
    if (!std::holds_alternative<Continue>(verdict)) return verdict;
  }
  if (ambiguous_) return Reply::error(400, kAmbiguousPath);
  while (next_ - steps.size() < rival_rules_.size()) {
    const auto [rule, kind] = rival_rules_[next_++ - steps.size()];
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
