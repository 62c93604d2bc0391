#include "upstream/occupancy.h"

namespace twostep::upstream {

void Occupancy::add(const std::shared_ptr<Pool>& pool) {
  const std::lock_guard lock(mutex_);
  std::erase_if(pools_, [](const std::weak_ptr<Pool>& known) { return known.expired(); });
  pools_.push_back(pool);
}

void Occupancy::recall_one(const Recall& recall) {
  std::shared_ptr<Pool> idlest;
  size_t most = 0;
  const std::lock_guard lock(mutex_);
  for (const auto& known : pools_) {
    const auto pool = known.lock();
    const size_t idle = pool ? pool->idle.load(std::memory_order_relaxed) : 0;
    if (idle <= most) continue;
    most = idle;
    idlest = pool;
  }
  if (idlest) idlest->recall(recall);
}

bool Occupancy::must_spare_port(Instant now) {
  const std::lock_guard lock(mutex_);
  orderly_closes_.refill(now);
  if (orderly_closes_.overdrawn()) return true;
  orderly_closes_.spend();
  return false;
}

}  // namespace twostep::upstream
