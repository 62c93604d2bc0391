#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "base/shared_count.h"
#include "base/token_bucket.h"
#include "net/pending.h"
#include "net/stream.h"
#include "upstream/settings.h"

namespace twostep::upstream {

struct Handover;

/// Asks another worker for the place of one of its idle connections.
struct Recall {
  net::Completion<std::shared_ptr<Handover>> adopt;  // Gets the connection itself, if that can move.
  net::Completion<> done;
};

/// The connections that all workers have to one server. Thread-safe, and it outlives reloads.
class Occupancy {
 public:
  /// How other workers see one worker's pool.
  struct Pool {
    explicit Pool(net::Completion<Recall> on_recall) : recall(std::move(on_recall)) {}

    net::Completion<Recall> recall;
    std::atomic<size_t> idle = 0;
  };

  SharedCount& connections() { return connections_; }

  /// It is forgotten once it has no other owner.
  void add(const std::shared_ptr<Pool>& pool);

  /// Goes to the pool with the most idle connections. Without any, it is never answered.
  void recall_one(const Recall& recall);

  /// Whether a close that a client has provoked must be a reset. The side that closes first keeps its port
  /// for a minute, so clients could otherwise use them all up.
  bool must_spare_port(Instant now);

 private:
  SharedCount connections_;
  std::mutex mutex_;
  std::vector<std::weak_ptr<Pool>> pools_;
  TokenBucket orderly_closes_{200, 50};
};

/// Leave to open one connection to a server, to be kept until that has closed. The server's `Occupancy` must
/// outlast it. The control loop's are empty.
struct Permit {
  SharedCount::Unit connection;
  SharedCount::Unit descriptor;
};

/// An idle HTTP/1.1 connection on its way to another worker.
struct Handover {
  std::shared_ptr<const Settings> settings;
  std::shared_ptr<Occupancy> occupancy;
  Permit permit;
  net::Stream::Wire wire;
  std::optional<Instant> quiet_since;
};

}  // namespace twostep::upstream
