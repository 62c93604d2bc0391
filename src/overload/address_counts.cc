#include "overload/address_counts.h"

#include "overload/resource.h"

namespace twostep::overload {

AddressCounts::Unit::~Unit() {
  const std::lock_guard lock(owner_.mutex_);
  if (--entry_->second == 0) owner_.counts_.erase(entry_);
}

std::unique_ptr<AddressCounts::Unit> AddressCounts::take_below(size_t limit, const IpAddress& address) {
  const std::lock_guard lock(mutex_);
  const auto entry = counts_.try_emplace(subscriber_of(address)).first;
  if (entry->second >= limit) return nullptr;
  ++entry->second;
  return std::make_unique<Unit>(*this, entry);
}

}  // namespace twostep::overload
