#include "request/access_log.h"

#include "request/frontend.h"
#include "request/redaction.h"
#include "request/variables.h"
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

/// The fields that `log.access_fields` adds to a line.
class AddedFields {
 public:
  AddedFields(const config::Logging& settings, const net::Peer& peer, Variables variables) {
    values_.reserve(settings.access_fields.size());  // So that the views of them stay good.
    fields_.reserve(settings.access_fields.size());
    for (const auto& [name, source, variable] : settings.access_fields) {
      using enum config::AccessField::Source;
      if (source == kResumed) {
        fields_.push_back(
            {name, peer.session && peer.session->resumed ? log::Flag::kTrue : log::Flag::kFalse});
      } else if (source == kReason) {
        fields_.push_back({name, peer.session ? peer.session->reason_name() : ""});
      } else if (std::ranges::count(kOnEveryLine, name) == 0) {
        fields_.push_back(
            {name, values_.emplace_back(redact(variable, variables[variable], settings.redact_query))});
      }
    }
  }

  std::span<const log::Field> fields() const { return fields_; }

 private:
  static constexpr std::string_view kOnEveryLine[] = {"request_id", "protocol", "method", "host", "target"};

  static std::string redact(const config::Variable& variable, std::string_view value,
                            const config::Redaction& redaction) {
    if (variable.kind == config::Variable::Kind::kQuery) return redact_query(value, redaction);
    return variable.header == "referer" ? redact_url(value, redaction) : std::string(value);
  }

  std::vector<std::string> values_;
  std::vector<log::Field> fields_;
};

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
  const config::Logging& settings = frontend.config().log;
  const std::string redacted =
      settings.redact_query.empty() ? "" : redact_url(record.target, settings.redact_query);
  sink->write(settings.format,
              {{"listener", frontend.listener().name},
               {"client", record.client ? record.client->to_string() : "unix"},
               {"request_id", record.id},
               {"protocol", request != nullptr ? name(request->version) : "tcp"},
               {"method", request != nullptr ? request->method : std::string_view()},
               {"host", request != nullptr ? record.host : server_name},
               {"target", settings.redact_query.empty() ? record.target : redacted},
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
               {"total_seconds", seconds_until(now)}},
              AddedFields(settings, peer, {peer, record, request}).fields());
}

}  // namespace twostep::request
