#include "proxy/health_check.h"

#include "base/log.h"

namespace twostep::proxy {

HealthCheck::HealthCheck(net::Loop& loop, std::shared_ptr<const config::Upstream> upstream, Server server,
                         http::Limits limits)
    : loop_(loop),
      upstream_(std::move(upstream)),
      settings_(*upstream_->health),
      server_(std::move(server)),
      limits_(limits),
      timer_(loop, [this] { on_timer(); }) {
  timer_.start({});
}

HealthCheck::~HealthCheck() { stop(); }

void HealthCheck::on_timer() { backend_ ? conclude(fail("timed out")) : begin(); }

void HealthCheck::begin() {
  timer_.start(settings_.timeout);
  backend_.emplace(loop_, upstream_, server_, limits_);
  if (settings_.type == config::HealthCheck::Type::kHttp) {
    carrier_ = &backend_->open(*this, {.connect_timeout = settings_.timeout});
  } else {
    stream_.emplace(loop_, static_cast<net::Stream::Handler*>(this));
    handshake_ = backend_->dial(*stream_, nullptr);
  }
}

void HealthCheck::on_connected() {
  http::Request request;
  request.method = "GET";
  request.target = settings_.path;
  request.authority = settings_.host;
  if (request.authority.empty()) request.authority = upstream_->tls_settings.server_name;
  if (request.authority.empty()) {
    request.authority =
        std::holds_alternative<Endpoint>(server_.address) ? server_.configured->label : "localhost";
  }
  request.headers.add("User-Agent", "twostep-health-check");
  carrier_->send_head(request);
}

void HealthCheck::on_response(http::Response& response) {
  if (response.is_interim()) return;
  if (response.status >= 200 && response.status < 400) return conclude({});
  conclude(fail("answered {}", response.status));
}

void HealthCheck::on_ready() {
  stream_->end_output();
  conclude({});
}

void HealthCheck::stop() {
  if (carrier_ != nullptr) std::exchange(carrier_, nullptr)->release();
  if (stream_) stream_->close();
  backend_.reset();
}

void HealthCheck::conclude(const Result<>& result) {
  stop();
  timer_.start(settings_.interval);
  if (!server_.health->note_check(result.has_value())) return;
  const std::string address = to_string(server_.address);
  if (result) return log::info("backend is up", {{"upstream", upstream_->name}, {"backend", address}});
  log::warning("backend is down",
               {{"upstream", upstream_->name}, {"backend", address}, {"cause", result.error()}});
}

}  // namespace twostep::proxy
