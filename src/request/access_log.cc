#include "request/access_log.h"

#include "request/frontend.h"
#include "upstream/attempts.h"

namespace twostep::request {
namespace {

std::string_view outcome_label(Outcome outcome) {
  switch (outcome) {
    case Outcome::kComplete: return "complete";
    case Outcome::kBadRequest: return "bad_request";
    case Outcome::kClientLeft: return "client_left";
    case Outcome::kTimeout: return "timeout";
    case Outcome::kBackendFailed: return "backend_failed";
    case Outcome::kBackendTimeout: return "backend_timeout";
    case Outcome::kOverload: return "overload";
    case Outcome::kNoRoute: return "no_route";
    case Outcome::kDenied: return "denied";
  }
  return {};
}

}  // namespace

void log_access(const Frontend& frontend, const net::Peer& peer, const AccessRecord& record,
                const http::Request* request, Instant now) {
  log::Sink* sink = frontend.access_log();
  if (sink == nullptr) return;
  const auto seconds_until = [&](std::optional<Instant> then) {
    return to_seconds(then.value_or(now) - record.began);
  };
  const upstream::ConnectionPool* pool = record.attempts != nullptr ? record.attempts->pool().get() : nullptr;
  const auto& session = peer.session;
  const std::string_view server_name = session ? session->server_name : std::string_view();
  sink->write(frontend.config().log.format,
              {{"listener", frontend.listener().name},
               {"client", record.client ? record.client->to_string() : "unix"},
               {"request_id", record.id},
               {"protocol", request != nullptr ? name(request->version) : "tcp"},
               {"method", request != nullptr ? request->method : std::string_view()},
               {"host", request != nullptr ? record.host : server_name},
               {"target", record.target},
               {"status", request != nullptr ? record.logged_status() : uint64_t{0}},
               {"outcome", outcome_label(record.outcome)},
               {"bytes_in", record.bytes_in},
               {"bytes_out", record.bytes_out},
               {"version", session ? session->version_name() : ""},
               {"suite", session ? session->suite_name() : ""},
               {"leaning", session ? session->leaning_name() : ""},
               {"upstream", pool != nullptr ? pool->settings()->name : std::string_view()},
               {"backend", pool != nullptr ? to_string(pool->server().address) : ""},
               {"connect_seconds", record.connected ? seconds_until(record.connected) : 0},
               {"response_seconds", record.answered ? seconds_until(record.answered) : 0},
               {"total_seconds", seconds_until(now)}});
}

}  // namespace twostep::request
