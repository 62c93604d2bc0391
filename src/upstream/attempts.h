#pragma once

#include <memory>
#include <vector>

#include "base/log.h"
#include "metrics/registry.h"
#include "upstream/admission.h"
#include "upstream/balancer.h"

namespace twostep::upstream {

/// Where one worker tells of failed attempts.
struct Reporter {
  overload::Warden& warden;
  metrics::Registry& registry;
  log::Throttle log;
};

/// The server that one request or tunnel is using, and those that it has given up on.
class Attempts {
 public:
  Attempts(Balancer& balancer, Reporter& reporter, Applicant& applicant)
      : balancer_(balancer), reporter_(reporter), applicant_(applicant) {}
  ~Attempts() { release(); }
  Attempts(const Attempts&) = delete;
  Attempts& operator=(const Attempts&) = delete;

  /// Moves to the best server that has not yet failed. If none is left, that is logged unless a failure
  /// already says why.
  std::optional<Holdup> next(const ConnectionPool* preferred = nullptr);

  /// Makes `next` go by affinity.
  void identify_client(const ClientKey& key) { client_ = key; }

  /// See `Balancer::cookie_for`.
  std::optional<ClientKey> new_cookie() const { return balancer_.cookie_for(pool_->server(), client_); }

  /// Whether `next` has given a server, and that has not been given up since.
  bool has_server() const { return loading_; }

  /// What it takes to open a new connection to that server.
  tl::expected<Permit, Holdup> take_permit() { return admission().take_permit(*pool_); }

  /// For one who needs no permit after all.
  void stop_waiting() {
    if (admission_) admission_->stop_waiting();
  }

  bool in_queue() const { return admission_ && admission_->in_queue(); }

  /// Adds which server it is at, and any socket that it is waiting for.
  void add_to(overload::Holding& holding) const;

  const Settings& settings() const { return balancer_.settings(); }

  /// That of the latest server chosen; null if none ever was.
  const std::shared_ptr<ConnectionPool>& pool() const { return pool_; }

  void note_success();

  /// Counts the failure and holds it against the server, if the server is to blame. It is logged, unless it
  /// is routine and the caller `will_retry`. The server is given up, unless only a socket was lacking.
  void note_failure(const BackendError& error, std::string_view request_id, bool will_retry);

  /// Gives up the server, the seat at it, and any wait.
  void release();

 private:
  Admission& admission();
  std::shared_ptr<ConnectionPool> pick(const ConnectionPool* preferred);
  std::vector<std::shared_ptr<ConnectionPool>> candidates(const ConnectionPool* preferred);
  bool goes_by_affinity(const ConnectionPool* preferred) const;
  void leave_server();

  Balancer& balancer_;
  Reporter& reporter_;
  Applicant& applicant_;
  std::shared_ptr<ConnectionPool> pool_;
  std::unique_ptr<Admission> admission_;  // Most requests find a pooled connection, and need none.
  std::vector<const Health*> tried_;
  std::optional<ClientKey> client_;
  bool loading_ = false;
  bool found_stale_ = false;  // The last try met a pooled connection that was closed.
};

}  // namespace twostep::upstream
