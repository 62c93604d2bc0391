#include "upstream/balancer.h"

#include <algorithm>

namespace twostep::upstream {

Balancer::Balancer(overload::Warden& warden, metrics::Registry& registry,
                   std::shared_ptr<const ServerSet> servers)
    : warden_(warden), registry_(registry) {
  follow(std::move(servers));
}

void Balancer::follow(std::shared_ptr<const ServerSet> servers) {
  servers_ = std::move(servers);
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
    const auto pool = std::make_shared<ConnectionPool>(warden_.loop(), &warden_.holders(),
                                                       servers_->settings(), std::move(server));
    const std::string& label = pool->server().configured->label;
    pool->load = known != earlier.end()
                     ? known->pool->load
                     : std::make_shared<Load>(registry_.value(
                           kRequestsInFlight, {{"upstream", settings().name}, {"server", label}}));
    members_.push_back({pool});
  }
}

std::optional<Balancer::Tier> Balancer::tier_of(const Server& server,
                                                std::span<const Health* const> tried) const {
  const auto standing = server.health->standing(warden_.loop().now());
  const bool usable = standing != Health::Standing::kDown && server.configured->weight != 0 &&
                      std::ranges::count(tried, server.health.get()) == 0;
  return usable ? std::optional(Tier(standing, server.configured->backup)) : std::nullopt;
}

std::vector<std::shared_ptr<ConnectionPool>> Balancer::candidates(std::span<const Health* const> tried,
                                                                  const ConnectionPool* preferred) {
  const auto best = pick(tried, preferred);
  if (!best) return {};
  std::vector pools = {best};
  if (best.get() == preferred) return pools;
  const auto tier = tier_of(best->server(), tried);
  for (const Member& member : members_) {
    if (member.pool != best && tier && tier_of(member.pool->server(), tried) == tier)
      pools.push_back(member.pool);
  }
  return pools;
}

std::shared_ptr<ConnectionPool> Balancer::pick(std::span<const Health* const> tried,
                                               const ConnectionPool* preferred) {
  if (version_ != servers_->version()) follow_servers();
  std::pair<Tier, double> best_rank;
  tied_.clear();
  for (Member& member : members_) {
    const Server& server = member.pool->server();
    const auto tier = tier_of(server, tried);
    if (!tier) continue;
    if (member.pool.get() == preferred && tier->first == Health::Standing::kUp) return member.pool;
    const std::pair rank(*tier, static_cast<double>(member.pool->load->count()) / server.configured->weight);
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
