#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "request/pipeline.h"
#include "request/routing/router.h"

namespace twostep::tls {
class ServerContext;
}

namespace twostep::request {

/// One listener of one configuration: finds the route and the steps for each request. Shared by all workers.
class Dispatcher {
 public:
  using PipelineFactory = std::function<Pipeline(const config::Listener&, const config::Route&)>;

  /// `tls` is null in redirect mode, and `handshake_limiter` is unless `limits.handshakes_per_address` is
  /// set.
  Dispatcher(std::shared_ptr<const config::Config> config, size_t listener,
             std::shared_ptr<const tls::ServerContext> tls,
             std::shared_ptr<const overload::RateLimiter> handshake_limiter, const PipelineFactory& factory);

  /// Sets the context's route, and its target as the backend must see it.
  tl::expected<Plan, Reply> dispatch(Context& context) const;

  /// The route for a connection in tcp mode; null if there is none.
  const config::Route* route(std::string_view server_name) const { return router_.route(server_name); }

  /// Whether some route needs the target as it was before routing.
  bool keeps_targets() const { return keeps_targets_; }

  const config::Config& config() const { return *config_; }
  const config::Listener& listener() const { return listener_; }
  const std::shared_ptr<const tls::ServerContext>& tls() const { return tls_; }
  const overload::RateLimiter* handshake_limiter() const { return handshake_limiter_.get(); }

 private:
  using Pipelines = std::unordered_map<const config::Route*, Pipeline>;

  Pipelines make_pipelines(const PipelineFactory& factory) const;
  bool is_misdirected(const Context& context, std::string_view host) const;

  const std::shared_ptr<const config::Config> config_;
  const config::Listener& listener_;
  const std::shared_ptr<const tls::ServerContext> tls_;
  const std::shared_ptr<const overload::RateLimiter> handshake_limiter_;
  const std::unique_ptr<const config::Route> fallback_;  // For what no route matches; null for a 404.
  const Pipelines pipelines_;
  const bool keeps_targets_;
  const Router router_;
};

}  // namespace twostep::request
