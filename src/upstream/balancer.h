#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "overload/warden.h"
#include "upstream/affinity.h"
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

  /// The server that affinity gives `client`, leaving out those in `tried`. Null if none is left.
  std::shared_ptr<ConnectionPool> pick_for(const ClientKey& client, std::span<const Health* const> tried);

  /// The key for a cookie that leads to `server`. Nothing if the client's own does, or if the server or the
  /// affinity has been taken away meanwhile.
  std::optional<ClientKey> cookie_for(const Server& server, const std::optional<ClientKey>& own) const;

  const Settings& settings() const { return *servers_->settings(); }
  const std::shared_ptr<Queue>& queue() const { return servers_->queue(); }

 private:
  struct Member {
    std::shared_ptr<ConnectionPool> pool;
    int64_t current_weight = 0;
  };

  /// The backups or the other servers, in whatever health. A cookie names one of each, so that a client
  /// returns to its own server from a backup.
  struct Group {
    std::vector<Lots> lots;
    std::vector<std::shared_ptr<ConnectionPool>> pools;  // In the same order.
  };

  /// The lowest is used.
  using Tier = std::pair<Health::Standing, bool /*backup*/>;

  void follow_servers();
  void form_groups();

  /// The server of `group` that a cookie names, if it is up and has not been tried.
  std::shared_ptr<ConnectionPool> named_in(const Group& group, const ClientKey& client,
                                           std::span<const Health* const> tried) const;

  /// Nothing for a server that must not be used.
  std::optional<Tier> tier_of(const Server& server, std::span<const Health* const> tried) const;

  overload::Warden& warden_;
  metrics::Registry& registry_;
  std::shared_ptr<const ServerSet> servers_;
  uint64_t version_ = 0;
  std::vector<Member> members_;
  std::vector<Member*> tied_;    // Scratch space for `pick`.
  std::array<Group, 2> groups_;  // By `backup`. Empty without affinity.
};

}  // namespace twostep::upstream
