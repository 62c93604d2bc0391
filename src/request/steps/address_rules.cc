#include "request/steps/address_rules.h"

#include "request/context.h"

namespace twostep::request {
namespace {

bool includes(std::span<const Network> networks, const std::optional<IpAddress>& client) {
  return client ? any_contains(networks, *client) : covers_everyone(networks);
}

}  // namespace

bool admits(const config::Route& route, const std::optional<IpAddress>& client) {
  return !includes(route.deny, client) && (route.allow.empty() || includes(route.allow, client));
}

Verdict AddressRules::on_request(Context& context, Continuation&) const {
  if (!admits(route_, context.requester.ip)) return Reply::error(403);
  return Continue{};
}

Verdict AddressRules::on_rival_request(Context& context, Rival::Kind kind, Continuation& continuation) const {
  const bool allow_is_overridden = kind == Rival::Kind::kWholeBackend && !context.route->allow.empty();
  if (allow_is_overridden && !includes(route_.deny, context.requester.ip)) return Continue{};
  return on_request(context, continuation);
}

}  // namespace twostep::request
