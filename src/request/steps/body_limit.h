#pragma once

#include "request/step.h"

namespace twostep::request {

inline constexpr http::Refusal kBodyTooLarge{413, "the body is over this route's limit", "max_body"};

/// `max_body`. A body of no stated length is held to `Context::max_body` as it passes.
class BodyLimit final : public Rule {
 public:
  explicit BodyLimit(uint64_t limit) : limit_(limit) {}

  Verdict on_request(Context& context, Continuation&) const override;
  Verdict on_rival_request(Context& context, Rival::Kind kind, Continuation& continuation) const override;

 private:
  uint64_t limit_;
};

}  // namespace twostep::request
