#include "upstream/server_set.h"

#include <algorithm>
#include <set>

#include "base/log.h"
#include "net/resolver.h"

namespace twostep::upstream {

constexpr metrics::Family kRequestsInFlight{"twostep_backend_requests_in_flight",
                                            "Requests and tunnels in progress at a server.",
                                            metrics::Type::kGauge};

namespace {

constexpr metrics::Family kBackendUp{
    "twostep_backend_up", "Whether a server is healthy; for a host name, whether any of its addresses is.",
    metrics::Type::kGauge};

constexpr metrics::Family kBackendChecked{
    "twostep_backend_checked", "0 while a server counts as up only because nothing has shown otherwise.",
    metrics::Type::kGauge};

constexpr metrics::Family kQueueLength{"twostep_backend_queue_length",
                                       "Requests and tunnels that wait because of max_connections.",
                                       metrics::Type::kGauge};

// Long enough for a record that is being replaced to come back.
constexpr int kIntervalsToOutliveName = 2;

bool is_name(const config::Server& server) {
  return std::holds_alternative<config::HostName>(server.address);
}

}  // namespace

std::string Server::host() const {
  if (const auto* name = std::get_if<config::HostName>(&configured->address)) return name->name;
  const auto* endpoint = std::get_if<Endpoint>(&address);
  return endpoint != nullptr ? endpoint->ip.to_string() : "localhost";
}

void Server::report_health(const config::Upstream& upstream, std::string_view cause) const {
  const std::optional<bool> healthy = health->take_change();
  if (!healthy) return;
  const std::string where = to_string(address);
  if (*healthy) return log::info("backend is up", {{"upstream", upstream.name}, {"backend", where}});
  log::warning("backend is down", {{"upstream", upstream.name}, {"backend", where}, {"cause", cause}});
}

ServerSet::ServerSet(std::shared_ptr<const Settings> settings, const ServerSet* previous)
    : settings_(std::move(settings)),
      queue_(previous != nullptr ? previous->queue_ : std::make_shared<Queue>()) {
  const std::vector<Server> known = previous != nullptr ? previous->servers() : std::vector<Server>{};
  for (const config::Server& configured : settings_->servers) {
    const auto* address = std::get_if<SocketAddress>(&configured.address);
    const size_t count = servers_.size();
    for (const Server& old : known) {
      if (old.configured->label != configured.label || (address != nullptr && *address != old.address))
        continue;
      if (std::ranges::count(servers_, old.health, &Server::health) != 0) continue;  // Listed twice.
      servers_.push_back({&configured, old.address, old.health, old.occupancy, old.name_missing_since});
    }
    if (address != nullptr && servers_.size() == count) {
      servers_.push_back({&configured, *address});
    }
  }
}

bool ServerSet::has_names() const { return std::ranges::any_of(settings_->servers, is_name); }

bool ServerSet::has_unresolved_names() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(settings_->servers, [this](const config::Server& configured) {
    return is_name(configured) && std::ranges::count(servers_, &configured, &Server::configured) == 0;
  });
}

void ServerSet::refresh() {
  for (const config::Server& configured : settings_->servers) {
    const auto* host = std::get_if<config::HostName>(&configured.address);
    if (host == nullptr) continue;
    const auto endpoints = net::resolve(host->name, host->port);
    if (endpoints && !endpoints->empty()) {
      replace(configured, *endpoints);
    } else if (endpoints && note_missing(configured, Clock::now())) {
      replace(configured, {});
      log::warning("a backend's name no longer exists; its addresses are dropped",
                   {{"upstream", settings_->name}, {"name", host->name}});
    } else {
      log::warning("cannot resolve a backend's name; any earlier answer stays in use",
                   {{"upstream", settings_->name},
                    {"name", host->name},
                    {"cause", endpoints ? "the name has no address" : endpoints.error()}});
    }
  }
}

bool ServerSet::note_missing(const config::Server& configured, Instant now) {
  bool expired = false;
  const std::lock_guard lock(mutex_);
  for (Server& server : servers_) {
    if (server.configured != &configured) continue;
    const Instant since = server.name_missing_since.value_or(now);
    server.name_missing_since = since;
    expired |= now - since >= kIntervalsToOutliveName * settings_->resolve_interval;
  }
  return expired;
}

void ServerSet::replace(const config::Server& configured, const std::vector<Endpoint>& endpoints) {
  std::vector<SocketAddress> unseen(endpoints.begin(), endpoints.end());
  const std::lock_guard lock(mutex_);
  const size_t gone = std::erase_if(servers_, [&](const Server& server) {
    return server.configured == &configured && std::erase(unseen, server.address) == 0;
  });
  for (Server& server : servers_) {
    if (server.configured == &configured) server.name_missing_since.reset();
  }
  for (const SocketAddress& address : unseen) {
    servers_.push_back({&configured, address});
  }
  if (gone != 0 || !unseen.empty()) version_.fetch_add(1, std::memory_order_release);
}

std::vector<Server> ServerSet::servers() const {
  const std::lock_guard lock(mutex_);
  return servers_;
}

void ServerSet::report(metrics::Registry& scrape) const {
  // A label stands for every address of a host name, and for every entry of a server that is listed twice.
  std::set<std::string_view> healthy;
  std::set<std::string_view> proven;
  for (const Server& server : servers()) {
    if (server.health->healthy()) healthy.insert(server.configured->label);
    if (server.health->proven()) proven.insert(server.configured->label);
  }
  for (const config::Server& configured : settings_->servers) {
    const metrics::Labels labels = {{"upstream", settings_->name}, {"server", configured.label}};
    const bool up = healthy.contains(configured.label);
    scrape.value(kBackendUp, labels).set(up);
    scrape.value(kBackendChecked, labels).set(!up || proven.contains(configured.label));
    scrape.value(kRequestsInFlight, labels);
  }
  scrape.value(kQueueLength, {{"upstream", settings_->name}}).set(static_cast<int64_t>(queue_->length()));
}

std::vector<Server> ServerSet::unhealthy_servers() const {
  std::vector<Server> unhealthy;
  const std::lock_guard lock(mutex_);
  std::ranges::copy_if(servers_, std::back_inserter(unhealthy),
                       [](const Server& server) { return !server.health->healthy(); });
  return unhealthy;
}

}  // namespace twostep::upstream
