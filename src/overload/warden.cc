#include "overload/warden.h"

#include <algorithm>

#include "base/memory_tally.h"

namespace twostep::overload {
namespace {

constexpr Duration kHeavyFor = std::chrono::seconds(1);

double amount_of(const Shortage& shortage, const Holding& holding) {
  switch (shortage.resource) {
    case Resource::kConnections: return holding.is_connection ? 1 : 0;
    case Resource::kHandshakes: return holding.is_handshake ? 1 : 0;
    case Resource::kMemory: return static_cast<double>(holding.bytes);
    case Resource::kSocketMemory: return static_cast<double>(holding.socket_bytes);
    case Resource::kDescriptors:
      return holding.backend_sockets + holding.files + (holding.is_connection ? 1 : 0);
    case Resource::kDisk: return static_cast<double>(holding.disk_bytes);
    case Resource::kPorts:
      return holding.server != nullptr && *holding.server == shortage.server ? holding.backend_sockets : 0;
  }
  return 0;
}

}  // namespace

Warden::Warden(net::Loop& loop, metrics::Registry& registry, Arbiter& arbiter)
    : loop_(loop), arbiter_(arbiter), refusals_(loop, registry), meter_(loop, registry, arbiter) {
  arbiter.enrol(*this);
}

bool Warden::refuse_if_heavy(Resource counted, const IpAddress& address) {
  const HeavyAddresses& heavy = heavy_[static_cast<size_t>(counted)];
  if (loop_.now() >= heavy.until || !std::ranges::binary_search(heavy.subscribers, subscriber_of(address))) {
    return false;
  }
  refusals_.note(name(counted), address);
  return true;
}

net::Pending Warden::await_round(const Shortage& shortage, std::function<void()> callback) {
  auto [pending, completion] = net::Completion<>::make(loop_, std::move(callback));
  waiting_.emplace_back(shortage, std::move(completion));
  arbiter_.relieve(shortage);
  return std::move(pending);
}

Survey Warden::survey(const Shortage& shortage) {
  const Instant began = Clock::now();
  loop_.finish_turn();  // What is about to be sent or destroyed is not held.
  for (const auto& [awaited, completion] : waiting_) {
    if (awaited == shortage) weighed_.push_back(completion);
  }
  std::erase_if(waiting_, [&](const auto& waiter) { return waiter.first == shortage; });

  Survey survey;
  for (Holder* holder : holders_.all()) {
    const Holding holding = holder->holding();
    const double amount = amount_of(shortage, holding);
    if (amount == 0) continue;
    holders_.bookmark(*holder);
    survey.claims.push_back({holding.address, holding.use, amount, holding.began, began - holding.moved,
                             shortage.resource == Resource::kDescriptors ? holding.upstream : nullptr});
    survey.held += amount;
    if (holding.awaits_socket) survey.awaited += holding.backend_sockets;
  }
  if (shortage.resource == Resource::kMemory) {
    meter_.publish();
    survey.held = static_cast<double>(memory_tally.total());
  }
  survey.effort = Clock::now() - began;
  return survey;
}

void Warden::evict(const Shortage& shortage, std::span<const size_t> victims,
                   const std::vector<IpAddress>& heavy) {
  const Resource resource = shortage.resource;
  for (const size_t victim : victims) {
    Holder* holder = holders_.find(victim);
    if (holder == nullptr) continue;
    const Holding holding = holder->holding();
    if (amount_of(shortage, holding) == 0) continue;  // It has let go since.
    if (holding.use != Use::kSpare) refusals_.note(name(resource), holding.address);
    holder->give_way();
  }
  holders_.clear_bookmarks();
  if (resource != Resource::kPorts && !heavy.empty()) {
    heavy_[static_cast<size_t>(resource)] = {heavy, loop_.now() + kHeavyFor};
  }
  loop_.finish_turn();  // So that it is all free before any worker's waiters go on.
  meter_.settle();
}

void Warden::end_round() {
  for (const auto& completion : std::exchange(weighed_, {})) completion();
}

}  // namespace twostep::overload
