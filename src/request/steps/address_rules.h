#pragma once

#include "request/step.h"

namespace twostep::request {

/// Whether the route's address rules let a client in. One without an address is in no network but `all`.
bool admits(const config::Route& route, const std::optional<IpAddress>& client);

/// `allow` and `deny`.
class AddressRules final : public Rule {
 public:
  explicit AddressRules(const config::Route& route) : route_(route) {}

  Verdict on_request(Context& context, Continuation&) const override;
  Verdict on_rival_request(Context& context, Rival::Kind kind, Continuation& continuation) const override;

 private:
  const config::Route& route_;
};

}  // namespace twostep::request
