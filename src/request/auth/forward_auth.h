#pragma once

#include "request/step.h"

namespace twostep::request {

/// `auth`: pauses a request until a service has judged it. What the service grants goes to `Context::grant`.
class ForwardAuth final : public Rule {
 public:
  explicit ForwardAuth(const config::Auth& auth) : auth_(auth) {}

  Verdict on_request(Context& context, Continuation& continuation) const override;
  Verdict on_rival_request(Context& context, Rival::Kind kind, Continuation& continuation) const override;

 private:
  const config::Auth& auth_;
};

}  // namespace twostep::request
