#include "upstream/balancer.h"

#include <algorithm>
#include <tuple>

namespace twostep::upstream {

Balancer::Balancer(net::Loop& loop, std::shared_ptr<const ServerSet> servers, const Balancer* predecessor)
    : loop_(&loop), servers_(std::move(servers)) {
  if (predecessor != nullptr) members_ = predecessor->members_;
  follow_servers();
}

void Balancer::follow_servers() {
  version_ = servers_->version();
  const std::vector<Member> earlier = std::exchange(members_, {});
  for (Server& server : servers_->servers()) {
    const auto known = std::ranges::find_if(
        earlier, [&](const Member& member) { return member.pool->server().health == server.health; });
    if (known != earlier.end() && known->pool->settings() == servers_->settings()) {
      members_.push_back(*known);
      continue;
    }
    members_.push_back({std::make_shared<ConnectionPool>(*loop_, servers_->settings(), std::move(server))});
    if (known != earlier.end()) members_.back().pool->share_load_with(*known->pool);
  }
}

std::shared_ptr<ConnectionPool> Balancer::pick(std::span<const Health* const> tried,
                                               const ConnectionPool* preferred) {
  if (version_ != servers_->version()) follow_servers();
  std::tuple<Health::Standing, bool, double> best_rank;
  tied_.clear();
  for (Member& member : members_) {
    const Server& server = member.pool->server();
    const auto standing = server.health->standing(loop_->now());
    if (standing == Health::Standing::kDown || std::ranges::count(tried, server.health.get()) != 0) continue;
    if (member.pool.get() == preferred && standing == Health::Standing::kUp) return member.pool;
    const std::tuple rank(standing, server.configured->backup,
                          static_cast<double>(member.pool->load()) / server.configured->weight);
    if (!tied_.empty() && rank > best_rank) continue;
    if (rank < best_rank) tied_.clear();
    best_rank = rank;
    tied_.push_back(&member);
  }
  if (tied_.empty()) return nullptr;

  // Under light load every pick is a tie, which goes by smooth weighted round-robin.
  Member* chosen = tied_.front();
  int64_t total_weight = 0;
  for (Member* member : tied_) {
    const int64_t weight = member->pool->server().configured->weight;
    member->current_weight += weight;
    total_weight += weight;
    if (member->current_weight > chosen->current_weight) chosen = member;
  }
  chosen->current_weight -= total_weight;
  return chosen->pool;
}

}  // namespace twostep::upstream
