#include "upstream/balancer.h"

#include <algorithm>
#include <tuple>

namespace twostep::proxy {

const std::vector<std::shared_ptr<ConnectionPool>>& Balancer::pools() {
  const uint64_t version = servers_->version();
  if (std::exchange(version_, version) == version) return pools_;
  std::vector<std::shared_ptr<ConnectionPool>> current;
  for (Server& server : servers_->servers()) {
    const auto known = std::ranges::find_if(
        pools_, [&](const auto& pool) { return pool->server().health == server.health; });
    current.push_back(known != pools_.end() ? *known
                                            : std::make_shared<ConnectionPool>(*loop_, servers_->upstream(),
                                                                               std::move(server), limits_));
  }
  pools_ = std::move(current);
  return pools_;
}

std::shared_ptr<ConnectionPool> Balancer::pick(std::span<const Health* const> tried,
                                               const ConnectionPool* preferred) {
  std::tuple<Health::Standing, bool, double> best_rank;
  tied_.clear();
  for (const auto& pool : pools()) {
    const Server& server = pool->server();
    const auto standing = server.health->standing(loop_->now());
    if (standing == Health::Standing::kDown || std::ranges::count(tried, server.health.get()) != 0) continue;
    if (pool.get() == preferred && standing == Health::Standing::kUp) return pool;
    const std::tuple rank(standing, server.configured->backup,
                          static_cast<double>(pool->load) / server.configured->weight);
    if (!tied_.empty() && rank > best_rank) continue;
    if (rank < best_rank) tied_.clear();
    best_rank = rank;
    tied_.push_back(&pool);
  }
  if (tied_.empty()) return nullptr;

  // Under light load every pick is a tie. Each tied server earns its weight and the richest pays for all,
  // which shares requests by weight and interleaves them.
  const std::shared_ptr<ConnectionPool>* richest = tied_.front();
  int64_t earned = 0;
  for (const auto* pool : tied_) {
    const int64_t weight = (*pool)->server().configured->weight;
    (*pool)->credit += weight;
    earned += weight;
    if ((*pool)->credit > (*richest)->credit) richest = pool;
  }
  (*richest)->credit -= earned;
  return *richest;
}

}  // namespace twostep::proxy
