#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "metrics/registry.h"
#include "net/loop.h"
#include "net/timer.h"
#include "runtime/proxy.h"

namespace twostep::server {

/// A thread with an event loop and a proxy. Any thread may call it, and the calls of one thread take
/// effect in order. Destruction closes the connections that are still open.
class Worker {
 public:
  explicit Worker(overload::Arbiter& arbiter);
  ~Worker();

  Result<> start(size_t index);

  /// Runs `task` on the worker's thread: at once if that is the caller's.
  void run(std::function<void()> task);

  void configure(std::shared_ptr<const runtime::Snapshot> snapshot, net::DatagramPlan datagrams);
  void leave_sockets();

  /// Connections, each with the index of its listener.
  using Arrivals = std::vector<std::pair<size_t, ingress::Arrival>>;
  void accept(Arrivals arrivals);

  /// Leaves connections alone for `patience`, then asks them to finish. Calls `on_empty`, on the worker's
  /// thread, as soon as none is left.
  void drain(Duration patience, std::function<void()> on_empty);
  void end_patience();

  /// Only for tasks given to `run`.
  net::Loop& loop() { return *loop_; }

  metrics::Registry& registry() { return registry_; }

 private:
  bool is_current_thread() const;
  void serve(size_t index);
  void drain_when_due();

  overload::Arbiter& arbiter_;
  metrics::Registry registry_;
  std::optional<net::Loop> loop_;
  std::shared_ptr<net::Mailbox> mailbox_;

  // The thread's own.
  std::optional<runtime::Proxy> proxy_;
  metrics::Value* accepts_ = nullptr;
  std::optional<net::Timer> drain_poll_;
  Instant drain_due_{};
  std::function<void()> on_empty_;

  std::thread thread_;
};

}  // namespace twostep::server
