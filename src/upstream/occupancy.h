#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "base/shared_count.h"
#include "net/pending.h"

namespace twostep::upstream {

/// The connections that all workers have to one server. Thread-safe, and it outlives reloads.
class Occupancy {
 public:
  /// How other workers see one worker's pool.
  struct Pool {
    explicit Pool(net::Completion<net::Completion<>> recall) : close_one(std::move(recall)) {}

    /// Closes an idle connection, if there still is one, and then calls its argument.
    net::Completion<net::Completion<>> close_one;
    std::atomic<size_t> idle = 0;
  };

  SharedCount& connections() { return connections_; }

  /// It is forgotten once it has no other owner.
  void add(const std::shared_ptr<Pool>& pool);

  /// Makes room for a connection by having the pool with the most idle ones close one. Without any, `done` is
  /// never called.
  void recall_one(const net::Completion<>& done);

 private:
  SharedCount connections_;
  std::mutex mutex_;
  std::vector<std::weak_ptr<Pool>> pools_;
};

/// Leave to open one connection to a server, to be kept until that has closed. The server's `Occupancy` must
/// outlast it. The control loop's are empty.
struct Permit {
  SharedCount::Unit connection;
  SharedCount::Unit descriptor;
};

}  // namespace twostep::upstream
