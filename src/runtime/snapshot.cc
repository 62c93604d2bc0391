#include "runtime/snapshot.h"

#include <algorithm>

#include "request/dispatcher.h"

namespace twostep::runtime {
namespace {

using Servers = std::shared_ptr<upstream::ServerSet>;

/// An upstream that has not changed stays the same object, which keeps its connections and TLS sessions.
Result<Servers> renew_servers(const config::Upstream& configured, http::Limits limits,
                              const Servers& earlier) {
  if (earlier && configured == *earlier->settings() && limits == earlier->settings()->limits) return earlier;
  return upstream::Settings::make(configured, limits)
      .map([&](const std::shared_ptr<const upstream::Settings>& settings) {
        auto servers = std::make_shared<upstream::ServerSet>(settings, earlier.get());
        if (servers->has_unresolved_names()) servers->refresh();
        return servers;
      });
}

/// Null if no limit needs it.
std::shared_ptr<overload::RateTable> claim_rate_table(const config::Config& config, SharedState& state) {
  const auto limits_rates = [](const config::Listener& listener) {
    return std::ranges::any_of(listener.routes,
                               [](const config::Route& route) { return route.rate_limit.has_value(); });
  };
  if (!config.limits.handshakes_per_address && std::ranges::none_of(config.listeners, limits_rates))
    return nullptr;
  return *state.keep<overload::RateTable>("", [] { return std::make_shared<overload::RateTable>(); });
}

Result<> add_listeners(Snapshot& next) {
  const auto rates = claim_rate_table(*next.config, next.state);
  const auto& handshakes = next.config->limits.handshakes_per_address;
  const auto handshake_limiter =
      handshakes ? std::make_shared<overload::RateLimiter>(rates, "handshakes", *handshakes) : nullptr;
  const auto make_pipeline = [&](const config::Listener& listener, const config::Route& route) {
    return request::make_pipeline(*next.config, listener, route, rates);
  };
  return TlsContexts::make(*next.config, next.state).map([&](TlsContexts&& contexts) {
    next.tls = std::move(contexts);
    for (const auto& context : next.tls.by_listener) {
      next.dispatchers.push_back(std::make_shared<request::Dispatcher>(
          next.config, next.dispatchers.size(), context, handshake_limiter, make_pipeline));
    }
  });
}

void add_census(Snapshot& next) {
  if (next.config->metrics_address)
    next.census = *next.state.keep<census::Census>("", [] { return std::make_shared<census::Census>(); });
  for (const config::Listener& listener : next.config->listeners)
    next.forecasters.push_back(next.census && listener.tls
                                   ? std::make_shared<census::Forecaster>(listener, WallClock::now())
                                   : nullptr);
}

Result<> add_access_log(Snapshot& next) {
  const std::string& destination = next.config->log.access;
  if (destination.empty()) return {};
  return next.state.keep<log::Sink>(destination, [&] { return log::Sink::open(destination); })
      .map([&](const std::shared_ptr<log::Sink>& sink) { next.access_log = sink; });
}

Result<> add_upstreams(Snapshot& next) {
  for (const config::Upstream& configured : next.config->upstreams) {
    const auto servers = next.state.renew<upstream::ServerSet>(configured.name, [&](const Servers& earlier) {
      return renew_servers(configured, next.config->limits.http(), earlier);
    });
    if (!servers) return fail("upstream {}: {}", configured.name, servers.error());
    next.upstreams.push_back(*servers);
  }
  return {};
}

}  // namespace

Result<std::shared_ptr<const Snapshot>> Snapshot::prepare(std::shared_ptr<const config::Config> config,
                                                          const Snapshot* previous,
                                                          const std::function<Result<>()>& before_writing) {
  const auto next = std::make_shared<Snapshot>();
  next->config = std::move(config);
  if (previous != nullptr) next->state = previous->state.successor();
  return add_listeners(*next)
      .and_then([&] { return add_upstreams(*next); })
      .and_then([&] { return before_writing ? before_writing() : Result<>(); })
      .and_then([&] { return add_access_log(*next); })
      .map([&] {
        add_census(*next);
        next->state.drop_unclaimed();
        return std::shared_ptr<const Snapshot>(next);
      });
}

}  // namespace twostep::runtime
