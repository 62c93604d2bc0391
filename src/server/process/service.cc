#include "server/process/service.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "acme/serving/report.h"
#include "census/document.h"
#include "server/process/about.h"

namespace twostep::server {
namespace {

constexpr metrics::Family kWorkers{"twostep_workers", "Workers that take new connections.",
                                   metrics::Type::kGauge};
constexpr metrics::Family kDroppedLines{"twostep_log_dropped_lines_total",
                                        "Lines lost because a log's destination was slow or failed."};

std::string_view name(config::Mode mode) {
  switch (mode) {
    case config::Mode::kHttp: return "http";
    case config::Mode::kTcp: return "tcp";
    case config::Mode::kRedirect: return "redirect";
  }
  return {};
}

uint64_t dropped_access_lines(const runtime::Snapshot& snapshot) {
  return snapshot.access_log ? snapshot.access_log->dropped_lines() : 0;
}

std::string describe_clients(const runtime::Snapshot& snapshot, size_t most) {
  // A connection can ask once more after a reload has taken the metrics address, and the census, away.
  return census::write_document(snapshot.census ? snapshot.census->heaviest(most) : census::Tally(),
                                snapshot.forecasters);
}

}  // namespace

Service::Service(net::Loop& loop)
    : workers_(loop),
      monitor_(loop),
      certificates_(loop),
      status_(loop, {.everything = [this] { return scrape_everything(); },
                     .traffic = [this] { return scrape_workers(); },
                     .acme = [this] { return json_text(acme::describe(snapshot_->tls.inventories)); },
                     .clients = [this](size_t most) { return describe_clients(*snapshot_, most); }}) {}

void Service::switch_to(std::shared_ptr<const runtime::Snapshot> snapshot, Sockets sockets,
                        std::function<void()> done) {
  log::configure(snapshot->config->log.level, snapshot->config->log.format);
  log_changes(*snapshot->config, sockets);
  if (snapshot_ && snapshot->access_log != snapshot_->access_log) {
    dropped_by_closed_access_logs_ += dropped_access_lines(*snapshot_);
  }
  snapshot_ = std::move(snapshot);
  sockets_ = std::move(sockets);
  for (const auto& socket : sockets_.all()) socket->set_owns_file(true);

  certificates_.adopt(*snapshot_);
  monitor_.watch(snapshot_->upstreams);
  status_.listen(sockets_.metrics);
  workers_.serve(snapshot_, sockets_.listeners, sockets_.datagrams, std::move(done));
}

void Service::log_changes(const config::Config& next, const Sockets& next_sockets) const {
  const std::string kernels = describe_kernels(next);
  if (!snapshot_ || kernels != describe_kernels(config())) log::info("kernels: " + kernels);

  const SocketList before = sockets_.all();
  const SocketList after = next_sockets.all();
  for (const auto& socket : before) {
    if (std::ranges::count(after, socket) == 0)
      log::info("no longer listening", {{"address", socket->to_string()}});
  }
  for (size_t i = 0; i < after.size(); ++i) {
    if (std::ranges::count(before, after[i]) > 0) continue;
    const std::string_view mode = after[i] == next_sockets.metrics ? "metrics" : name(next.listeners[i].mode);
    log::info("listening", {{"address", after[i]->to_string()}, {"mode", mode}});
  }
  const auto ports_before = sockets_.for_successor().ports;
  for (size_t i = 0; i < next_sockets.datagrams.ports.size(); ++i) {
    const auto& port = next_sockets.datagrams.ports[i].port;
    if (port && std::ranges::count(ports_before, port) == 0)
      log::info("serving HTTP/3 over UDP", {{"address", after[i]->to_string()}});
  }
}

void Service::reopen_logs() {
  if (snapshot_->access_log) snapshot_->access_log->reopen();
}

void Service::stop(std::function<void()> on_empty) {
  certificates_.stop_ordering();
  sockets_.listeners.clear();
  workers_.drain(WorkerPool::Queued::kServe, Duration::zero(), std::move(on_empty));
}

void Service::hand_over(std::function<void()> on_empty) {
  certificates_.stop_ordering();
  for (const auto& socket : sockets_.all()) socket->set_owns_file(false);
  sockets_ = {};
  status_.listen(nullptr);
  // Nobody waits for this process to go, so most connections can end by themselves. That also spares
  // the clients that do not reconnect after a GOAWAY.
  workers_.drain(WorkerPool::Queued::kLeaveToSuccessor, config().drain / 2, std::move(on_empty));
}

metrics::Scrape Service::scrape_workers() const {
  metrics::Scrape scrape;
  workers_.add_to(scrape);
  return scrape;
}

metrics::Scrape Service::scrape_everything() const {
  metrics::Registry now;
  report_process(config(), now);
  certificates_.report(now);
  for (const auto& servers : snapshot_->upstreams) servers->report(now);
  now.value(kWorkers).set(static_cast<int64_t>(config().workers));
  now.value(kDroppedLines, {{"log", "process"}}).set(static_cast<int64_t>(log::dropped_lines()));
  now.value(kDroppedLines, {{"log", "access"}})
      .set(static_cast<int64_t>(dropped_by_closed_access_logs_ + dropped_access_lines(*snapshot_)));

  metrics::Scrape scrape = scrape_workers();
  // A server that is gone stays only while it has requests. The others' series come back with `now`.
  if (const auto in_flight = scrape.find(upstream::kRequestsInFlight.name); in_flight != scrape.end()) {
    std::erase_if(in_flight->second.series, [](const auto& series) { return series.second.value == 0; });
  }
  registry_.add_to(scrape);
  now.add_to(scrape);
  return scrape;
}

}  // namespace twostep::server
