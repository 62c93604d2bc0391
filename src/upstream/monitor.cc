#include "upstream/monitor.h"

#include <algorithm>
#include <map>

#include "upstream/health_check.h"

namespace twostep::proxy {
namespace {

constexpr size_t kResolverThreads = 4;
constexpr size_t kMostQueuedLookups = 100'000;

// A name with no answer yet often belongs to a container that is still starting.
constexpr Duration kUnresolvedRetry = std::chrono::seconds(2);

constexpr Duration kFailureScanInterval = std::chrono::seconds(1);

}  // namespace

/// The upkeep of one upstream.
class Monitor::Watch : public std::enable_shared_from_this<Watch> {
 public:
  Watch(Monitor& monitor, std::shared_ptr<ServerSet> servers, http::Limits limits)
      : monitor_(monitor),
        servers_(std::move(servers)),
        limits_(limits),
        timer_(monitor.loop_, [this] { refresh(); }) {
    on_refreshed();
  }

  void update_probes() {
    if (!servers_->upstream()->health) check_only(servers_->unhealthy_servers());
  }

 private:
  void refresh() {
    const bool queued = monitor_.resolvers_.submit(
        [servers = servers_, mailbox = monitor_.loop_.mailbox(), self = weak_from_this()] {
          servers->refresh();
          mailbox->post([self] {
            if (const auto watch = self.lock()) watch->on_refreshed();
          });
        });
    if (!queued) on_refreshed();
  }

  void on_refreshed() {
    const config::Upstream& upstream = *servers_->upstream();
    if (upstream.health) check_only(servers_->servers());
    if (!servers_->has_names()) return;
    timer_.start(servers_->has_unresolved_names() ? std::min(kUnresolvedRetry, upstream.resolve_interval)
                                                  : upstream.resolve_interval);
  }

  void check_only(const std::vector<Server>& servers) {
    auto earlier = std::exchange(checks_, {});
    for (const Server& server : servers) {
      auto& check = checks_[server.health.get()] = std::move(earlier[server.health.get()]);
      if (!check)
        check = std::make_unique<HealthCheck>(monitor_.loop_, servers_->upstream(), server, limits_);
    }
  }

  Monitor& monitor_;
  std::shared_ptr<ServerSet> servers_;
  http::Limits limits_;
  net::Timer timer_;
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
  for (const auto& watch : watches_) watch->update_probes();
  probe_timer_.start(kFailureScanInterval);
}

void Monitor::watch(const std::shared_ptr<const Snapshot>& snapshot) {
  watches_.clear();
  for (const auto& servers : snapshot->upstreams()) {
    if (!servers->upstream()->health) {
      for (const Server& server : servers->servers()) {
        server.health->forget_checks();
        server.report_health(*servers->upstream());
      }
    }
    watches_.push_back(std::make_shared<Watch>(*this, servers, snapshot->http_limits()));
  }
}

}  // namespace twostep::proxy
