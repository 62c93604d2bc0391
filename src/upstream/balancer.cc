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
  form_groups();
}

void Balancer::form_groups() {
  groups_ = {};
  if (!settings().affinity) return;
  for (const Member& member : members_) {
    const Server& server = member.pool->server();
    Group& group = groups_[server.configured->backup ? 1 : 0];
    group.lots.emplace_back(*settings().affinity, server.address);
    group.pools.push_back(member.pool);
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

std::shared_ptr<ConnectionPool> Balancer::named_in(const Group& group, const ClientKey& client,
                                                   std::span<const Health* const> tried) const {
  if (!client.from_cookie || group.lots.empty()) return nullptr;
  const auto named = named_server(*settings().affinity, group.lots, client);
  if (!named) return nullptr;
  const Health* health = group.pools[*named]->server().health.get();
  const bool usable = health->standing(warden_.loop().now()) == Health::Standing::kUp &&
                      std::ranges::count(tried, health) == 0;
  return usable ? group.pools[*named] : nullptr;
}

std::shared_ptr<ConnectionPool> Balancer::pick_for(const ClientKey& client,
                                                   std::span<const Health* const> tried) {
  if (version_ != servers_->version()) follow_servers();
  const auto& [primaries, backups] = groups_;
  if (auto own = named_in(primaries, client, tried)) return own;

  // A cookie that leads nowhere is hashed too, so that a client's parallel requests move to one server.
  const std::shared_ptr<ConnectionPool>* best = nullptr;
  std::pair<Tier, double> best_rank;
  for (const Group& group : groups_) {
    for (size_t i = 0; i < group.pools.size(); ++i) {
      const Server& server = group.pools[i]->server();
      const auto tier = tier_of(server, tried);
      if (!tier) continue;
      const std::pair rank(*tier, -group.lots[i].draw_weighted(client, server.configured->weight));
      if (best != nullptr && rank >= best_rank) continue;
      best = &group.pools[i];
      best_rank = rank;
    }
  }
  if (best == nullptr || best_rank.first != Tier(Health::Standing::kUp, false)) {
    if (auto own = named_in(backups, client, tried)) return own;
  }
  return best != nullptr ? *best : nullptr;
}

std::optional<ClientKey> Balancer::cookie_for(const Server& server,
                                              const std::optional<ClientKey>& own) const {
  const auto& affinity = settings().affinity;
  if (!affinity || affinity->by != config::Affinity::By::kCookie) return std::nullopt;
  const Group& group = groups_[server.configured->backup ? 1 : 0];
  if (own && own->from_cookie) {
    const auto named = named_server(*affinity, group.lots, *own);
    if (named && group.pools[*named]->server().address == server.address) return std::nullopt;
    // Leave the way back to the client's own server as it is. Its key keeps it at this backup by hash.
    if (server.configured->backup) return std::nullopt;
  }
  return make_cookie_key(*affinity, group.lots, Lots(*affinity, server.address));
}

}  // namespace twostep::upstream
