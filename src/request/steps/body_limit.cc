#include "request/steps/body_limit.h"

#include "request/context.h"

namespace twostep::request {

Verdict BodyLimit::on_request(Context& context, Continuation&) const {
  if (context.request.content_length > limit_) return Reply::refuse(kBodyTooLarge);
  context.max_body = std::min(context.max_body, limit_);
  return Continue{};
}

Verdict BodyLimit::on_rival_request(Context& context, Rival::Kind kind, Continuation& continuation) const {
  if (kind == Rival::Kind::kWholeBackend && context.route->max_body) return Continue{};
  return on_request(context, continuation);
}

}  // namespace twostep::request
