#include "upstream/health_check.h"

namespace twostep::proxy {
namespace {

constexpr size_t kLongestCheckedBody = 64 << 10;

/// A server that took connections and then failed requests has to show more than that it takes connections.
/// "OPTIONS *" asks nothing of an application (RFC 9110 §9.3.7).
config::HealthCheck probe_for(const Health& health) {
  using enum config::HealthCheck::Type;
  return {.type = health.unreachable() ? kTcp : kHttp, .path = "*", .interval = std::chrono::seconds(1)};
}

}  // namespace

HealthCheck::HealthCheck(net::Loop& loop, std::shared_ptr<const config::Upstream> upstream, Server server,
                         http::Limits limits)
    : loop_(loop),
      upstream_(std::move(upstream)),
      server_(std::move(server)),
      settings_(upstream_->health.value_or(probe_for(*server_.health))),
      limits_(limits),
      timer_(loop, [this] { on_timer(); }) {
  timer_.start(is_probe() ? settings_.interval : Duration{});
}

HealthCheck::~HealthCheck() { rest(); }

void HealthCheck::on_timer() {
  if (state_ == State::kResting) return begin();
  on_backend_error({Fault::kTimeout, "timed out"});
}

void HealthCheck::begin() {
  if (is_probe()) {
    if (server_.health->healthy()) return rest();
    settings_ = probe_for(*server_.health);
  }
  state_ = State::kAwaitingVerdict;
  body_size_ = 0;
  timer_.start(settings_.timeout);
  pool_.emplace(loop_, upstream_, server_, limits_);
  if (settings_.type == config::HealthCheck::Type::kHttp) {
    carrier_ = &pool_->open(*this, {.connect_timeout = settings_.timeout});
  } else {
    stream_.emplace(loop_, static_cast<net::Stream::Handler*>(this));
    handshake_ = pool_->dial(*stream_, nullptr);
  }
}

void HealthCheck::on_connected() {
  http::Request request;
  request.method = is_probe() ? "OPTIONS" : "GET";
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
  const bool passed = is_probe() || (response.status >= 200 && response.status < 400);
  judge(passed ? Result<>() : fail("answered {}", response.status));
  // Hanging up now would give the backend a broken pipe.
  state_ = State::kReadingBody;
}

void HealthCheck::on_response_body(Bytes data) {
  body_size_ += data.size();
  if (body_size_ > kLongestCheckedBody) rest();
}

void HealthCheck::on_backend_error(const BackendError& error) {
  if (state_ == State::kAwaitingVerdict && error.blame == Blame::kBackend) judge(tl::unexpected(error.text));
  rest();
}

void HealthCheck::on_ready() {
  stream_->end_output();
  judge({});
  rest();
}

void HealthCheck::on_failure(const net::Stream::Failure& failure) {
  on_backend_error(BackendError::from(failure, /*was_connected=*/false));
}

void HealthCheck::judge(const Result<>& result) {
  if (!is_probe()) {
    server_.health->note_check(result.has_value());
  } else if (result) {
    server_.health->note_sign_of_life();
  }
  server_.report_health(*upstream_, result ? "" : result.error());
}

void HealthCheck::rest() {
  if (carrier_ != nullptr) std::exchange(carrier_, nullptr)->release();
  if (stream_) stream_->close();
  pool_.reset();
  state_ = State::kResting;
  timer_.start(settings_.interval);
}

}  // namespace twostep::proxy
