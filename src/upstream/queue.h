#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

namespace twostep::upstream {

/// Gives out the seats at one upstream's servers, first come, first served. A request or tunnel holds one
/// while it is at a server that has `max_connections`. Thread-safe, and it outlives reloads.
class Queue {
 public:
  /// Whatever tells one server from another.
  using ServerId = const void*;

  struct Wish {
    std::vector<ServerId> servers;  // Those that will do, best first.
    size_t seats_per_server = 1;
    size_t queue_size = 0;
  };

  /// One request's place in the line, and then its seat. Destruction gives up either.
  class Ticket {
   public:
    enum class Standing : uint8_t { kSeated, kWaiting, kQueueFull };

    /// `wake` is called, on any thread and under the queue's lock, when a seat is being kept for the ticket.
    Ticket(std::shared_ptr<Queue> queue, std::function<void()> wake)
        : queue_(std::move(queue)), wake_(std::move(wake)) {}
    ~Ticket();
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;

    /// Takes a seat, or else a place in the line. It may be asked again, with another wish, and loses no turn
    /// by that: a ticket whose seat no longer suits goes to the front.
    Standing ask(Wish wish);

    /// After `kSeated`: which server.
    ServerId seat() const { return seat_; }

   private:
    friend class Queue;

    bool accepts(ServerId server) const;

    std::shared_ptr<Queue> queue_;
    std::function<void()> wake_;
    Wish wish_;
    ServerId seat_ = nullptr;
    std::optional<std::list<Ticket*>::iterator> place_;
  };

  size_t length() const;

 private:
  bool try_seat(Ticket& ticket, ServerId server);
  void vacate(Ticket& ticket);
  void leave_line(Ticket& ticket);

  mutable std::mutex mutex_;
  std::list<Ticket*> line_;
  std::unordered_map<ServerId, size_t> taken_;
};

}  // namespace twostep::upstream
