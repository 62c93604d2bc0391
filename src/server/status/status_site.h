#pragma once

#include <functional>

#include "metrics/registry.h"
#include "net/timer.h"
#include "server/status/history.h"
#include "server/status/web_server.h"

namespace twostep::server {

/// The metrics address: the dashboard, /metrics, /stats.json, /clients.json, /acme.json, /healthz and
/// /readyz.
class StatusSite {
 public:
  struct Sources {
    std::function<metrics::Scrape()> everything;
    /// Only what the workers count, which is cheap enough to read all the time.
    std::function<metrics::Scrape()> traffic;
    std::function<std::string()> acme;                // As JSON.
    std::function<std::string(size_t most)> clients;  // The same.
  };

  StatusSite(net::Loop& loop, Sources sources);

  /// As `WebServer::listen`.
  void listen(net::ListeningSocket::Shared socket);

  void fail_readiness() { ready_ = false; }

 private:
  WebReply answer(const http::Request& request) const;
  std::string stats_json() const;
  WebReply answer_clients(std::string_view query) const;
  void sample();

  Sources sources_;
  bool ready_ = true;
  History history_;
  net::Timer sampler_;
  WebServer web_;
};

}  // namespace twostep::server
