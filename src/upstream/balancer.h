#pragma once

#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "overload/warden.h"
#include "upstream/connection_pool.h"
#include "upstream/server_set.h"

namespace twostep::upstream {

/// Chooses the server of one upstream for each of one worker's requests.
class Balancer {
 public:
  Balancer(overload::Warden& warden, metrics::Registry& registry, std::shared_ptr<const ServerSet> servers);

  /// Takes the upstream of a new configuration, for requests that are under way too. A server that stays
  /// keeps its load, and its connections if the settings are the same.
  void follow(std::shared_ptr<const ServerSet> servers);

  /// The server with the least load for its weight, leaving out those in `tried`. Backups come after all
  /// healthy servers, and suspects after those. Null if none is left. `preferred` wins while it is up.
  std::shared_ptr<ConnectionPool> pick(std::span<const Health* const> tried,
                                       const ConnectionPool* preferred = nullptr);

  /// What `pick` gives, and then the servers that would do as well if that is full.
  std::vector<std::shared_ptr<ConnectionPool>> candidates(std::span<const Health* const> tried,
                                                          const ConnectionPool* preferred);

  const Settings& settings() const { return *servers_->settings(); }
  const std::shared_ptr<Queue>& queue() const { return servers_->queue(); }

 private:
  struct Member {
    std::shared_ptr<ConnectionPool> pool;
    int64_t current_weight = 0;
  };

  /// The lowest is used.
  using Tier = std::pair<Health::Standing, bool /*backup*/>;

  void follow_servers();

  /// Nothing for a server that must not be used.
  std::optional<Tier> tier_of(const Server& server, std::span<const Health* const> tried) const;

  overload::Warden& warden_;
  metrics::Registry& registry_;
  std::shared_ptr<const ServerSet> servers_;
  uint64_t version_ = 0;
  std::vector<Member> members_;
  std::vector<Member*> tied_;  // Scratch space for `pick`.
};

}  // namespace twostep::upstream
