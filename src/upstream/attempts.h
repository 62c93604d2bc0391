#pragma once

#include <memory>
#include <vector>

#include "upstream/balancer.h"

namespace twostep::proxy {

class WorkerServices;

/// The server that one request or tunnel is using, and those that it has given up on.
class Attempts {
 public:
  Attempts() = default;
  ~Attempts() { release(); }
  Attempts(const Attempts&) = delete;
  Attempts& operator=(const Attempts&) = delete;

  /// Moves to the best server that has not failed this selection. False if none is left.
  bool next(Balancer& balancer, const ConnectionPool* preferred = nullptr);

  /// The latest server chosen; null if none ever was.
  const std::shared_ptr<ConnectionPool>& pool() const { return pool_; }

  void note_success();

  /// Counts the failure and holds it against the server, if the server is to blame. It is logged, unless it
  /// is routine and the caller `will_retry`.
  void note_failure(WorkerServices& worker, const BackendError& error, std::string_view request_id,
                    bool will_retry);

  /// Logs that `next` found no server, unless a failure already says why.
  void note_exhausted(WorkerServices& worker, const Balancer& balancer) const;

  /// Stops counting towards the server's load.
  void release();

 private:
  std::shared_ptr<ConnectionPool> pool_;
  std::vector<const Health*> tried_;
  bool loading_ = false;
};

}  // namespace twostep::proxy
