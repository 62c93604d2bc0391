#include "upstream/queue.h"

#include <algorithm>
#include <utility>

namespace twostep::upstream {

Queue::Ticket::~Ticket() {
  const std::lock_guard lock(queue_->mutex_);
  queue_->leave_line(*this);
  queue_->vacate(*this);
}

bool Queue::Ticket::accepts(ServerId server) const { return std::ranges::count(wish_.servers, server) != 0; }

Queue::Ticket::Standing Queue::Ticket::ask(Wish wish) {
  const std::lock_guard lock(queue_->mutex_);
  wish_ = std::move(wish);
  if (accepts(seat_)) return Standing::kSeated;
  const bool had_seat = seat_ != nullptr;
  queue_->vacate(*this);
  // A seat is free only if nobody in the line would take it, so this overtakes nobody.
  for (const ServerId server : wish_.servers) {
    if (queue_->try_seat(*this, server)) return Standing::kSeated;
  }
  if (place_) return Standing::kWaiting;
  auto& line = queue_->line_;
  if (!had_seat && line.size() >= wish_.queue_size) return Standing::kQueueFull;
  place_ = line.insert(had_seat ? line.begin() : line.end(), this);
  return Standing::kWaiting;
}

size_t Queue::length() const {
  const std::lock_guard lock(mutex_);
  return line_.size();
}

bool Queue::try_seat(Ticket& ticket, ServerId server) {
  size_t& taken = taken_[server];
  if (taken >= ticket.wish_.seats_per_server) return false;
  ++taken;
  ticket.seat_ = server;
  leave_line(ticket);
  return true;
}

void Queue::vacate(Ticket& ticket) {
  const ServerId server = std::exchange(ticket.seat_, nullptr);
  if (server == nullptr) return;
  if (--taken_[server] == 0) taken_.erase(server);
  const auto first =
      std::ranges::find_if(line_, [&](const Ticket* waiter) { return waiter->accepts(server); });
  if (first == line_.end()) return;
  Ticket& next = **first;
  if (try_seat(next, server)) next.wake_();
}

void Queue::leave_line(Ticket& ticket) {
  if (ticket.place_) line_.erase(*std::exchange(ticket.place_, std::nullopt));
}

}  // namespace twostep::upstream
