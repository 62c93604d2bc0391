#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "server/process/sockets.h"
#include "server/process/worker.h"

namespace twostep::server {

/// The workers, as the control loop sees them. Callbacks run on that loop.
///
/// The first worker accepts for all, and deals connections out in turn. That spreads them evenly and wakes
/// only the thread that gets one. A socket for each worker (SO_REUSEPORT) would save the hand-over, but
/// would reset queued clients whenever the number of workers fell.
///
/// Orders reach the other workers through the first as well, so a connection always arrives under the
/// snapshot that its listener's index refers to.
class WorkerPool {
 public:
  explicit WorkerPool(net::Loop& control);
  ~WorkerPool();

  /// Starts workers until there are `count`, as `serve` needs. Fails if threads or descriptors are short.
  Result<> grow_to(size_t count);

  /// Switches to `snapshot` and the sockets of its listeners, then calls `done`. Workers that it has no
  /// need of keep their connections and get no new ones.
  void serve(std::shared_ptr<const runtime::Snapshot> snapshot, SocketList sockets,
             net::DatagramPlan datagrams, std::function<void()> done);

  /// What becomes of clients that are queued when accepting stops.
  enum class Queued : uint8_t { kServe, kLeaveToSuccessor };

  /// Stops accepting, and drains as `Worker::drain` does.
  void drain(Queued queued, Duration patience, std::function<void()> on_empty);
  void end_patience();

  /// Adds what the workers count, and how much of the shared limits they use.
  void add_to(metrics::Scrape& scrape) const;

 private:
  class Dealer;

  std::vector<Worker*> everyone() const;

  std::shared_ptr<net::Mailbox> control_;
  std::unique_ptr<overload::Arbiter> arbiter_;
  std::vector<std::unique_ptr<Worker>> workers_;
  size_t draining_ = 0;
  std::unique_ptr<Dealer> dealer_;  // Used on the first worker's thread.
};

}  // namespace twostep::server
