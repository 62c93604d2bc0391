#include "server/status/status_site.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "metrics/exposition.h"
#include "overload/descriptors.h"
#include "server/status/pages.h"
#include "tls/server/failure.h"

namespace twostep::server {
namespace {

/// For the dashboard, which has no words of its own for them.
Json describe_failures() {
  Json failures;
  for (const tls::Failure failure : tls::kEveryFailure) {
    failures[std::string(name(failure))] = {{"cause", describe(failure)},
                                            {"remedy", text_or_null(remedy_for(failure))},
                                            {"harmless", is_harmless(failure)}};
  }
  return failures;
}

}  // namespace

StatusSite::StatusSite(net::Loop& loop, Sources sources)
    : sources_(std::move(sources)),
      sampler_(loop, [this] { sample(); }),
      web_(loop, [this](const http::Request& request) { return answer(request); }) {}

void StatusSite::listen(net::ListeningSocket::Shared socket) {
  if (!socket) {
    sampler_.stop();
  } else if (!sampler_.running()) {
    sample();
  }
  // The other half is for certificates and reloads.
  web_.listen(std::move(socket), overload::spare_descriptors(overload::open_file_limit()) / 2);
}

void StatusSite::sample() {
  history_.record(WallClock::now(), sources_.traffic());
  sampler_.start(History::kInterval);
}

WebReply StatusSite::answer(const http::Request& request) const {
  const std::string_view path = std::string_view(request.target).substr(0, request.target.find('?'));
  if (path == "/") return {.content_type = kHtml, .body = std::string(kDashboardPage)};
  if (path == "/metrics") {
    return {.content_type = metrics::kPrometheusContentType, .body = to_prometheus(sources_.everything())};
  }
  if (path == "/stats.json") return {.content_type = "application/json", .body = stats_json()};
  if (path == "/clients.json") return answer_clients(std::string_view(request.target).substr(path.size()));
  if (path == "/acme.json") return {.content_type = "application/json", .body = sources_.acme() + '\n'};
  if (path == "/healthz") return {.body = "ok\n"};
  if (path == "/readyz")
    return ready_ ? WebReply{.body = "ready\n"} : WebReply{.status = 503, .body = "stopping\n"};
  return {
      .status = 404,
      .body = "not found; try /, /metrics, /stats.json, /clients.json, /acme.json, /healthz or /readyz\n"};
}

WebReply StatusSite::answer_clients(std::string_view query) const {
  constexpr std::string_view kLimit = "?limit=";
  const auto most = query.starts_with(kLimit) ? parse_number<size_t>(query.substr(kLimit.size())) : SIZE_MAX;
  if (!most)
    return {.status = 400, .body = "limit must be a number of kinds, as in /clients.json?limit=20\n"};
  return {.content_type = "application/json", .body = sources_.clients(*most)};
}

std::string StatusSite::stats_json() const {
  Json stats;
  stats["time"] = unix_seconds(WallClock::now());
  stats["ready"] = ready_;
  stats["metrics"] = to_json(sources_.everything());
  stats["failures"] = describe_failures();
  stats["history"] = history_.to_json();
  return json_text(stats) + '\n';
}

}  // namespace twostep::server
