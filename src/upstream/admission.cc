#include "upstream/admission.h"

#include <algorithm>

namespace twostep::upstream {
namespace {

using overload::Resource;

// How soon a queued request notices that its client has left, or that the servers have changed.
constexpr Duration kQueuePoll = std::chrono::milliseconds(50);

// A connection that is closing by itself tells nobody.
constexpr Duration kRecallPoll = std::chrono::milliseconds(5);

// Whatever a round frees, another worker may take first.
constexpr uint8_t kMostLacks = 8;

}  // namespace

Admission::Admission(overload::Warden& warden, Applicant& applicant)
    : warden_(warden), applicant_(applicant), timer_(warden.loop(), [this] { applicant_.on_woken(); }) {}

net::Completion<> Admission::make_waker(net::Pending& handle) {
  return net::Completion<>::make(warden_.loop(), handle, [this] {
    if (wait_ != Wait::kNothing) applicant_.on_woken();
  });
}

tl::expected<std::shared_ptr<ConnectionPool>, Holdup> Admission::take_seat(
    const std::shared_ptr<Queue>& queue, std::span<const std::shared_ptr<ConnectionPool>> candidates) {
  const Settings& settings = *candidates.front()->settings();
  const auto id_of = [](const auto& pool) -> Queue::ServerId { return pool->server().occupancy.get(); };
  Queue::Wish wish{.seats_per_server = *settings.max_connections, .queue_size = settings.queue.size};
  std::ranges::transform(candidates, std::back_inserter(wish.servers), id_of);
  if (!ticket_) ticket_.emplace(queue, make_waker(seating_));

  switch (ticket_->ask(std::move(wish))) {
    case Queue::Ticket::Standing::kWaiting: return wait_in_turn(Wait::kSeat, settings.queue, kQueuePoll);
    case Queue::Ticket::Standing::kQueueFull: return refuse("queue");
    case Queue::Ticket::Standing::kSeated: break;
  }
  stop_waiting();
  return *std::ranges::find(candidates, ticket_->seat(), id_of);
}

/// With a seat there is room for a connection, but an idle one may be taking it up.
bool Admission::find_room_at(ConnectionPool& pool) {
  const size_t most = pool.settings()->max_connections.value_or(SIZE_MAX);
  do {
    permit_.connection = pool.server().occupancy->connections().take_below(most);
    if (permit_.connection) return true;
  } while (pool.close_one_idle());
  pool.recall_one(make_waker(making_room_));
  return false;
}

tl::expected<Permit, Holdup> Admission::take_permit(ConnectionPool& pool) {
  if (wait_ == Wait::kRound) return tl::unexpected(Holdup::kWait);
  if (wait_ != Wait::kWeighed) {
    if (warden_.turns_away(Resource::kDescriptors, applicant_.address()))
      return tl::unexpected(Holdup::kOverload);
    if (!find_room_at(pool)) return wait_in_turn(Wait::kRecall, pool.settings()->queue, kRecallPoll);
    overload::Arbiter& arbiter = warden_.arbiter();
    permit_.descriptor = arbiter.take(Resource::kDescriptors);
    if (const net::Lack lack = std::exchange(lack_, net::Lack::kNothing); lack != net::Lack::kNothing) {
      const overload::Shortage shortage =
          lack == net::Lack::kPorts ? overload::Shortage{Resource::kPorts, true, pool.server().address}
                                    : overload::Shortage{Resource::kDescriptors, true};
      return ++lacks_ > kMostLacks ? refuse(name(shortage.resource)) : wait_for_round(shortage);
    }
    if (arbiter.quota(Resource::kDescriptors).overdrawn()) return wait_for_round({Resource::kDescriptors});
  }
  Permit permit = std::move(permit_);
  stop_waiting();
  return permit;
}

tl::unexpected<Holdup> Admission::wait_in_turn(Wait wait, const config::Queue& queue, Duration interval) {
  const Instant now = warden_.loop().now();
  if (!deadline_) deadline_ = now + queue.timeout;
  if (now >= *deadline_) return refuse("queue_timeout");
  wait_ = wait;
  timer_.start(std::min(interval, *deadline_ - now));
  return tl::unexpected(Holdup::kWait);
}

tl::unexpected<Holdup> Admission::wait_for_round(const overload::Shortage& shortage) {
  wait_ = Wait::kRound;
  timer_.stop();
  making_room_ = warden_.await_round(shortage, [this] {
    wait_ = Wait::kWeighed;
    applicant_.on_woken();
  });
  return tl::unexpected(Holdup::kWait);
}

tl::unexpected<Holdup> Admission::refuse(std::string_view limit) {
  warden_.refusals().note(limit, applicant_.address());
  return tl::unexpected(Holdup::kOverload);
}

void Admission::stop_waiting() {
  wait_ = Wait::kNothing;
  timer_.stop();
  deadline_.reset();
  making_room_.cancel();
  permit_ = {};
}

}  // namespace twostep::upstream
