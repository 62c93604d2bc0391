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

bool Attempts::next(const ConnectionPool* preferred) {
  release();
  auto chosen = balancer_.pick(tried_, preferred);
  if (!chosen) {
    if (tried_.empty()) {
      reporter_.log.write(reporter_.loop.now(), log::Level::kWarning, "no healthy backend",
                          {{"upstream", settings().name}});
    }
    return false;
  }
  pool_ = std::move(chosen);
  ++pool_->load();
  loading_ = true;
  return true;
}

void Attempts::release() {
  if (std::exchange(loading_, false)) --pool_->load();
}

void Attempts::note_success() {
  pool_->server().health->note_success();
  pool_->server().report_health(*pool_->settings());
}

void Attempts::note_failure(const BackendError& error, std::string_view request_id, bool will_retry) {
  const Server& server = pool_->server();
  if (error.blame == Blame::kBackend) {
    reporter_.registry
        .value(kBackendFailures, {{"upstream", settings().name},
                                  {"server", server.configured->label},
                                  {"reason", reason_label(error.fault)}})
        .add();
  }
  if (is_routine(error.fault) && will_retry) return;

  const Instant now = reporter_.loop.now();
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
