#include "upstream/attempts.h"

namespace twostep::upstream {
namespace {

constexpr metrics::Family kBackendFailures{
    "twostep_backend_failures_total", "Tries at a backend that failed, whether or not another followed."};

std::string_view reason_label(Fault fault) {
  switch (fault) {
    case Fault::kConnect: return "connect";
    case Fault::kConnectTimeout: return "connect_timeout";
    case Fault::kUnprocessed: return "refused_stream";
    case Fault::kStale: return "stale_connection";
    case Fault::kClosed: return "closed";
    case Fault::kReset: return "reset_stream";
    case Fault::kUpgrade: return "upgrade";
    case Fault::kMalformed: return "malformed";
    case Fault::kTimeout:
    case Fault::kQuiet: return "timeout";
  }
  return {};
}

std::string_view blame_label(Blame blame) {
  switch (blame) {
    case Blame::kBackend: return "backend";
    case Blame::kClient: return "client";
    case Blame::kProxy: return "twostep";
  }
  return {};
}

/// A healthy server closes idle connections and turns streams away.
bool is_routine(Fault fault) { return fault == Fault::kStale || fault == Fault::kUnprocessed; }

bool shows_ill_health(const BackendError& error) {
  // A client can get these from a healthy server at will.
  const bool provokable =
      error.fault == Fault::kReset || error.fault == Fault::kUpgrade || error.fault == Fault::kQuiet;
  return error.blame == Blame::kBackend && !is_routine(error.fault) && !provokable;
}

}  // namespace

Admission& Attempts::admission() {
  if (!admission_) admission_ = std::make_unique<Admission>(reporter_.warden, applicant_);
  return *admission_;
}

/// A connection that has logged in needs its server more. A reload may also have taken the affinity away.
bool Attempts::goes_by_affinity(const ConnectionPool* preferred) const {
  return client_ && preferred == nullptr && settings().affinity;
}

/// With affinity, a request waits for its own server.
std::vector<std::shared_ptr<ConnectionPool>> Attempts::candidates(const ConnectionPool* preferred) {
  if (!goes_by_affinity(preferred)) return balancer_.candidates(tried_, preferred);
  if (auto own = balancer_.pick_for(*client_, tried_)) return {std::move(own)};
  return {};
}

/// A pooled connection that was found closed is no proof against its server. But that may be dying, and still
/// let a new connection in, so a request's only replay goes to an equal if there is one. With
/// `max_connections` it keeps its seat instead.
std::shared_ptr<ConnectionPool> Attempts::pick(const ConnectionPool* preferred) {
  if (goes_by_affinity(preferred)) return balancer_.pick_for(*client_, tried_);
  if (!std::exchange(found_stale_, false)) return balancer_.pick(tried_, preferred);
  const auto pools = candidates(preferred);
  if (pools.empty()) return nullptr;
  return pools.front() != pool_ ? pools.front() : pools.back();
}

std::optional<Holdup> Attempts::next(const ConnectionPool* preferred) {
  leave_server();
  std::shared_ptr<ConnectionPool> chosen;
  if (!settings().max_connections) {
    admission_.reset();  // A reload may have lifted the limit.
    chosen = pick(preferred);
  } else if (const auto pools = candidates(preferred); !pools.empty()) {
    auto seated = admission().take_seat(balancer_.queue(), pools);
    if (!seated) return seated.error();
    chosen = std::move(*seated);
  }
  if (!chosen) {
    if (tried_.empty()) {
      reporter_.log.write(reporter_.warden.loop().now(), log::Level::kWarning, "no healthy backend",
                          {{"upstream", settings().name}});
    }
    return Holdup::kNoServer;
  }
  pool_ = std::move(chosen);
  pool_->load->add(1);
  loading_ = true;
  return std::nullopt;
}

void Attempts::leave_server() {
  if (std::exchange(loading_, false)) pool_->load->add(-1);
}

void Attempts::release() {
  admission_.reset();
  leave_server();
}

void Attempts::add_to(overload::Holding& holding) const {
  if (!loading_) return;
  holding.server = &pool_->server().address;
  holding.upstream = balancer_.queue().get();
  holding.awaits_socket = admission_ && admission_->awaits_socket();
  if (admission_ && admission_->has_permit()) holding.backend_sockets += 1;
}

void Attempts::note_success() {
  pool_->server().health->note_success();
  pool_->server().report_health(*pool_->settings());
}

void Attempts::note_failure(const BackendError& error, std::string_view request_id, bool will_retry) {
  if (error.lacked_socket()) return admission().note_lack(error.lack);
  leave_server();
  const Server& server = pool_->server();
  if (error.blame == Blame::kBackend) {
    reporter_.registry
        .value(kBackendFailures, {{"upstream", settings().name},
                                  {"server", server.configured->label},
                                  {"reason", reason_label(error.fault)}})
        .add();
  }
  found_stale_ = error.fault == Fault::kStale;
  if (is_routine(error.fault) && will_retry) return;

  const Instant now = reporter_.warden.loop().now();
  tried_.push_back(server.health.get());
  reporter_.log.write(now, log::Level::kWarning,
                      error.blame == Blame::kBackend ? "backend failed" : "request failed",
                      {{"upstream", settings().name},
                       {"backend", to_string(server.address)},
                       {"cause", error.text},
                       {"request_id", request_id},
                       {"blame", blame_label(error.blame)}});
  if (!shows_ill_health(error)) return;
  server.health->note_failure(now, never_connected(error.fault));
  server.report_health(settings(), error.text);
}

}  // namespace twostep::upstream
