#include "request/steps/rate_limit.h"

#include <fmt/core.h>

#include "request/context.h"

namespace twostep::request {
namespace {

// Each takes a place in the table.
constexpr size_t kMostKeys = 4;

Reply too_many_requests(Duration wait) {
  Reply reply = Reply::error(429);
  reply.limit = "rate_limit";
  reply.retry_after = std::chrono::ceil<std::chrono::seconds>(wait);
  return reply;
}

}  // namespace

RateLimit::RateLimit(const config::Listener& listener, const config::Route& route,
                     std::shared_ptr<overload::RateTable> rates)
    : header_(route.rate_limit->header),
      limiter_(std::move(rates), fmt::format("route\n{}\n{}", listener.name, route.identity()),
               route.rate_limit->rate) {}

Verdict RateLimit::on_request(Context& context, Continuation&) const {
  size_t keys = 0;
  if (!header_.empty()) {
    // A backend may read any one of several, so a second field must not hide the first.
    for (const http::Field field : context.request.headers) {
      if (!field.passes_for(header_) || field.value.empty()) continue;
      if (++keys > kMostKeys) return Reply::error(400, "the rate limit's header is repeated too often");
      if (const auto wait = limiter_.take(field.value, context.now())) return too_many_requests(*wait);
    }
  }
  if (keys != 0) return Continue{};
  if (const auto wait = limiter_.take(context.requester.ip, context.now())) return too_many_requests(*wait);
  return Continue{};
}

Verdict RateLimit::on_rival_request(Context& context, Rival::Kind kind, Continuation& continuation) const {
  if (kind == Rival::Kind::kWholeBackend && context.route->rate_limit) return Continue{};
  return on_request(context, continuation);
}

}  // namespace twostep::request
