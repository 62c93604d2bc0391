#pragma once

#include "overload/rate_table.h"
#include "request/step.h"

namespace twostep::request {

/// `rate_limit`. Its counts belong to the listener's name and the route's host and prefix.
class RateLimit final : public Rule {
 public:
  RateLimit(const config::Listener& listener, const config::Route& route,
            std::shared_ptr<overload::RateTable> rates);

  Verdict on_request(Context& context, Continuation&) const override;
  Verdict on_rival_request(Context& context, Rival::Kind kind, Continuation& continuation) const override;

 private:
  const std::string& header_;
  overload::RateLimiter limiter_;
};

}  // namespace twostep::request
