#include "upstream/balancer.h"

#include <algorithm>
#include <tuple>

namespace twostep::proxy {

const std::vector<std::shared_ptr<Backend>>& Pool::backends() {
  const uint64_t version = servers_->version();
  if (std::exchange(version_, version) == version) return backends_;
  std::vector<std::shared_ptr<Backend>> current;
  for (Server& server : servers_->servers()) {
    const auto known = std::ranges::find_if(
        backends_, [&](const auto& backend) { return backend->server().health == server.health; });
    current.push_back(known != backends_.end() ? *known
                                               : std::make_shared<Backend>(*loop_, servers_->upstream(),
                                                                           std::move(server), limits_));
  }
  backends_ = std::move(current);
  return backends_;
}

std::shared_ptr<Backend> Pool::pick(std::span<const Health* const> tried, const Backend* preferred) {
  std::tuple<Health::Standing, bool, double> best_rank;
  tied_.clear();
  for (const auto& backend : backends()) {
    const Server& server = backend->server();
    const auto standing = server.health->standing(loop_->now());
    if (standing == Health::Standing::kDown || std::ranges::count(tried, server.health.get()) != 0) continue;
    if (backend.get() == preferred && standing == Health::Standing::kUp) return backend;
    const std::tuple rank(standing, server.configured->backup,
                          static_cast<double>(backend->load) / server.configured->weight);
    if (!tied_.empty() && rank > best_rank) continue;
    if (rank < best_rank) tied_.clear();
    best_rank = rank;
    tied_.push_back(&backend);
  }
  if (tied_.empty()) return nullptr;

  // Under light load every pick is a tie. Each tied server earns its weight and the richest pays for all,
  // which shares requests by weight and interleaves them.
  const std::shared_ptr<Backend>* richest = tied_.front();
  int64_t earned = 0;
  for (const auto* backend : tied_) {
    const int64_t weight = (*backend)->server().configured->weight;
    (*backend)->credit += weight;
    earned += weight;
    if ((*backend)->credit > (*richest)->credit) richest = backend;
  }
  (*richest)->credit -= earned;
  return *richest;
}

}  // namespace twostep::proxy
