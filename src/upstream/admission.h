#pragma once

#include <memory>
#include <optional>
#include <span>

#include <tl/expected.hpp>

#include "overload/warden.h"
#include "upstream/connection_pool.h"
#include "upstream/queue.h"

namespace twostep::upstream {

/// Why a request or tunnel cannot go to a server now.
enum class Holdup : uint8_t {
  kWait,      // Ask again when woken.
  kNoServer,  // None is left to try.
  kOverload,  // A limit leaves no room. It has been counted.
};

/// A request or tunnel, as one who may have to wait.
class Applicant {
 public:
  /// From the loop, after `Holdup::kWait`: when it is worth asking again, and every so often.
  virtual void on_woken() = 0;

  /// See `overload::Holding::address`.
  virtual std::optional<IpAddress> address() const = 0;

 protected:
  ~Applicant() = default;
};

/// Gets one request or tunnel past the limits between it and a server: a seat under `max_connections`, and
/// for a new connection, room at the server and a socket. Destruction gives up the seat and ends any wait.
class Admission {
 public:
  Admission(overload::Warden& warden, Applicant& applicant);

  /// One of `candidates`, which are an upstream's with `max_connections`, best first.
  tl::expected<std::shared_ptr<ConnectionPool>, Holdup> take_seat(
      const std::shared_ptr<Queue>& queue, std::span<const std::shared_ptr<ConnectionPool>> candidates);

  tl::expected<Permit, Holdup> take_permit(ConnectionPool& pool);

  /// Notes that the system had no socket or port for the last permit, so that the next one waits for some to
  /// be freed.
  void note_lack(net::Lack lack) { lack_ = lack; }

  /// For one who has found a pooled connection after all.
  void stop_waiting();

  bool in_queue() const { return wait_ == Wait::kSeat; }
  bool has_permit() const { return static_cast<bool>(permit_.descriptor); }
  bool awaits_socket() const { return wait_ == Wait::kRound; }

 private:
  enum class Wait : uint8_t {
    kNothing,
    kSeat,
    kRecall,   // For an idle connection to the server to close.
    kRound,    // For somebody to give way.
    kWeighed,  // That has happened, and the permit stands.
  };

  tl::unexpected<Holdup> wait_in_turn(Wait wait, const config::Queue& queue, Duration interval);
  tl::unexpected<Holdup> wait_for_round(const overload::Shortage& shortage);
  tl::unexpected<Holdup> refuse(std::string_view limit);
  bool find_room_at(ConnectionPool& pool);
  net::Completion<> make_waker(net::Pending& handle);

  overload::Warden& warden_;
  Applicant& applicant_;
  std::optional<Queue::Ticket> ticket_;
  Permit permit_;
  net::Pending seating_;
  net::Pending making_room_;
  net::Timer timer_;
  std::optional<Instant> deadline_;
  Wait wait_ = Wait::kNothing;
  net::Lack lack_ = net::Lack::kNothing;
  uint8_t lacks_ = 0;
};

}  // namespace twostep::upstream
