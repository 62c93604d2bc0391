#pragma once

#include <memory>
#include <span>
#include <vector>

#include "upstream/connection_pool.h"
#include "upstream/server_set.h"

namespace twostep::upstream {

/// Chooses the server of one upstream for each of one worker's requests.
class Balancer {
 public:
  /// A server that `predecessor` also had keeps its load, and its connections if the settings are the same.
  Balancer(net::Loop& loop, std::shared_ptr<const ServerSet> servers, const Balancer* predecessor = nullptr);

  /// The server with the least load for its weight, leaving out those in `tried`. Backups come after all
  /// healthy servers, and suspects after those. Null if none is left. `preferred` wins while it is up.
  std::shared_ptr<ConnectionPool> pick(std::span<const Health* const> tried,
                                       const ConnectionPool* preferred = nullptr);

  const Settings& settings() const { return *servers_->settings(); }

 private:
  struct Member {
    std::shared_ptr<ConnectionPool> pool;
    int64_t current_weight = 0;
  };

  void follow_servers();

  net::Loop* loop_;
  std::shared_ptr<const ServerSet> servers_;
  uint64_t version_ = 0;
  std::vector<Member> members_;
  std::vector<Member*> tied_;  // Scratch space for `pick`.
};

}  // namespace twostep::upstream
