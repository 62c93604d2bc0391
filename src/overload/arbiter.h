#pragma once

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "net/timer.h"
#include "overload/address_counts.h"
#include "overload/quota.h"
#include "overload/resource.h"

namespace twostep::overload {

class Warden;

/// Holds the limits that all workers share, and brings a resource back within its limit.
///
/// While there is room, nobody keeps track of who holds what. A shortage starts a round on the control loop:
/// every worker lists its holders, `choose_victims` picks among them all, the workers end the victims, and
/// then whoever was waiting goes on.
class Arbiter {
 public:
  struct Limits {
    size_t connections = 0;
    size_t handshakes = 0;
    size_t memory = 0;
    size_t socket_memory = 0;
    size_t disk = 0;
    size_t standing_descriptors = 0;  // Those that the process needs without any traffic.
  };

  explicit Arbiter(net::Loop& control);
  ~Arbiter();

  /// On the control loop.
  void set_limits(const Limits& limits);

  // Any thread may call the rest.

  /// `warden` must last until its loop has stopped for good.
  void enrol(Warden& warden);

  Quota& quota(Resource counted) { return quotas_[static_cast<size_t>(counted)]; }
  const Quota& quota(Resource counted) const { return quotas_[static_cast<size_t>(counted)]; }

  /// Always succeeds, and asks for a round if that overdraws the quota.
  Quota::Unit take(Resource counted);

  /// Asks for a round that has not yet begun.
  void relieve(const Shortage& shortage);

  /// False while new connections must wait in the kernel's queue for a round to end.
  bool can_accept() const;

  /// The part of the memory quota that is in buffers.
  SharedCount& buffered_bytes() { return buffered_bytes_; }

  AddressCounts& connections_by_address() { return connections_by_address_; }

 private:
  struct Round;

  void begin_round();
  void judge();
  void end_round();
  void follow_open_file_limit();
  void relieve_overdrawn();

  /// Runs `task` on every worker of the round, with its position, and then `next` on the control loop.
  void on_each_worker(const std::function<void(Warden&, size_t)>& task, void (Arbiter::*next)());

  std::array<Quota, kCountedResources.size()> quotas_;
  SharedCount buffered_bytes_;
  AddressCounts connections_by_address_;
  net::Loop& control_;

  std::mutex mutex_;
  std::vector<Warden*> wardens_;
  std::deque<Shortage> wanted_;

  // The control loop's own.
  size_t standing_descriptors_ = 0;
  std::unique_ptr<Round> round_;
  net::Timer rest_;
};

}  // namespace twostep::overload
