#include "upstream/monitor.h"

#include <algorithm>
#include <map>

#include "net/pending.h"
#include "upstream/health_check.h"

namespace twostep::upstream {
namespace {

constexpr size_t kResolverThreads = 4;
constexpr size_t kMostQueuedLookups = 100'000;

// A name with no answer yet often belongs to a container that is still starting.
constexpr Duration kUnresolvedRetry = std::chrono::seconds(2);

constexpr Duration kFailureScanInterval = std::chrono::seconds(1);

}  // namespace

/// The upkeep of one upstream, through any changes to it.
class Monitor::Watch {
 public:
  explicit Watch(Monitor& monitor)
      : monitor_(monitor), refreshed_at_(monitor.loop_.now()), timer_(monitor.loop_, [this] { refresh(); }) {}

  void follow(std::shared_ptr<ServerSet> servers) {
    if (servers == servers_) return;
    // An answer for the earlier set may have come too late to be copied.
    if (servers_) refreshed_at_ = monitor_.loop_.now() - servers->settings()->resolve_interval;
    servers_ = std::move(servers);
    if (!servers_->settings()->health) {
      for (const Server& server : servers_->servers()) {
        server.health->forget_checks();
        server.report_health(*servers_->settings());
      }
    }
    update_checks();
    if (!lookup_) schedule_refresh();
  }

  void update_probes() {
    if (!servers_->settings()->health) update_checks();
  }

 private:
  void schedule_refresh() {
    if (!servers_->has_names()) return timer_.stop();
    Duration interval = servers_->settings()->resolve_interval;
    if (servers_->has_unresolved_names()) interval = std::min(interval, kUnresolvedRetry);
    timer_.start(std::max(refreshed_at_ + interval - monitor_.loop_.now(), Duration{}));
  }

  void refresh() {
    const auto look_up = [servers = servers_] {
      servers->refresh();
      return Result<>();
    };
    lookup_ = net::offload(monitor_.loop_, monitor_.resolvers_, look_up,
                           [this, asked_for = servers_](const Result<>&) {
                             lookup_.cancel();
                             if (asked_for == servers_) refreshed_at_ = monitor_.loop_.now();
                             update_checks();
                             schedule_refresh();
                           });
  }

  void update_checks() {
    const auto& settings = servers_->settings();
    auto earlier = std::exchange(checks_, {});
    for (const Server& server : settings->health ? servers_->servers() : servers_->unhealthy_servers()) {
      auto& check = checks_[server.health.get()] = std::move(earlier[server.health.get()]);
      if (!check) check = std::make_unique<HealthCheck>(monitor_.loop_);
      check->follow(settings, server);
    }
  }

  Monitor& monitor_;
  std::shared_ptr<ServerSet> servers_;
  Instant refreshed_at_;
  net::Timer timer_;
  net::Pending lookup_;
  std::map<const Health*, std::unique_ptr<HealthCheck>> checks_;
};

Monitor::Monitor(net::Loop& loop)
    : loop_(loop),
      resolvers_(kResolverThreads, kMostQueuedLookups),
      probe_timer_(loop, [this] { update_probes(); }) {
  probe_timer_.start(kFailureScanInterval);
}

Monitor::~Monitor() = default;

void Monitor::update_probes() {
  for (const auto& [name, watch] : watches_) watch->update_probes();
  probe_timer_.start(kFailureScanInterval);
}

void Monitor::watch(std::span<const std::shared_ptr<ServerSet>> upstreams) {
  auto earlier = std::exchange(watches_, {});
  for (const auto& servers : upstreams) {
    const std::string& name = servers->settings()->name;
    auto& watch = watches_[name] = std::move(earlier[name]);
    if (!watch) watch = std::make_unique<Watch>(*this);
    watch->follow(servers);
  }
}

}  // namespace twostep::upstream
