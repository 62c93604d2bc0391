#pragma once

#include <memory>
#include <vector>

#include "base/log.h"
#include "metrics/registry.h"
#include "upstream/balancer.h"

namespace twostep::upstream {

/// Where one worker tells of failed attempts.
struct Reporter {
  net::Loop& loop;
  metrics::Registry& registry;
  log::Throttle log;
};

/// The server that one request or tunnel is using, and those that it has given up on.
class Attempts {
 public:
  Attempts(Balancer& balancer, Reporter& reporter) : balancer_(balancer), reporter_(reporter) {}
  ~Attempts() { release(); }
  Attempts(const Attempts&) = delete;
  Attempts& operator=(const Attempts&) = delete;

  /// Moves to the best server that has not yet failed. False if none is left, which is logged unless a
  /// failure already says why.
  bool next(const ConnectionPool* preferred = nullptr);

  const Settings& settings() const { return balancer_.settings(); }

  /// That of the latest server chosen; null if none ever was.
  const std::shared_ptr<ConnectionPool>& pool() const { return pool_; }

  void note_success();

  /// Counts the failure and holds it against the server, if the server is to blame. It is logged, unless it
  /// is routine and the caller `will_retry`.
  void note_failure(const BackendError& error, std::string_view request_id, bool will_retry);

  /// Stops counting towards the server's load.
  void release();

 private:
  Balancer& balancer_;
  Reporter& reporter_;
  std::shared_ptr<ConnectionPool> pool_;
  std::vector<const Health*> tried_;
  bool loading_ = false;
};

}  // namespace twostep::upstream
