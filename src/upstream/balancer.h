#pragma once

#include <memory>
#include <span>
#include <vector>

#include "upstream/connection_pool.h"
#include "upstream/server_set.h"

namespace twostep::proxy {

/// One worker's view of one upstream: chooses the server for each request.
class Balancer {
 public:
  Balancer(net::Loop& loop, std::shared_ptr<const ServerSet> servers, http::Limits limits)
      : loop_(&loop), servers_(std::move(servers)), limits_(limits) {}

  /// The server with the least load for its weight, leaving out those in `tried`. Backups come after all
  /// healthy servers, and suspects after those. Null if none is left. `preferred` wins while it is up.
  std::shared_ptr<ConnectionPool> pick(std::span<const Health* const> tried,
                                       const ConnectionPool* preferred = nullptr);

  /// Every server, as the set now stands.
  const std::vector<std::shared_ptr<ConnectionPool>>& pools();

  const config::Upstream& upstream() const { return *servers_->upstream(); }

 private:
  net::Loop* loop_;
  std::shared_ptr<const ServerSet> servers_;
  http::Limits limits_;
  uint64_t version_ = 0;
  std::vector<std::shared_ptr<ConnectionPool>> pools_;
  std::vector<const std::shared_ptr<ConnectionPool>*> tied_;  // Scratch space for `pick`.
};

}  // namespace twostep::proxy
