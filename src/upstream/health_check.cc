#include "upstream/health_check.h"

namespace twostep::upstream {
namespace {

constexpr size_t kLongestCheckedBody = 64 << 10;
constexpr Duration kProbeInterval = std::chrono::seconds(1);

}  // namespace

HealthCheck::HealthCheck(net::Loop& loop) : loop_(loop), timer_(loop, [this] { on_timer(); }) {}

HealthCheck::~HealthCheck() { hang_up(); }

config::HealthCheck HealthCheck::plan_for(const Settings& settings, const Health& health) {
  if (settings.health) return *settings.health;
  // A server that took connections and then failed requests has to show more than that it takes connections.
  // "OPTIONS *" asks nothing of an application (RFC 9110 §9.3.7).
  using enum config::HealthCheck::Type;
  return {.type = health.unreachable() ? kTcp : kHttp, .path = "*", .interval = kProbeInterval};
}

void HealthCheck::follow(std::shared_ptr<const Settings> settings, Server server) {
  if (settings == settings_) return;
  // The server that a new probe is for has only just failed.
  const bool is_new_probe = settings_ == nullptr && !settings->health;
  settings_ = std::move(settings);
  server_ = std::move(server);
  if (state_ == State::kResting) timer_.start(is_new_probe ? kProbeInterval : Duration{});
}

void HealthCheck::on_timer() {
  if (state_ == State::kResting) return begin();
  on_backend_error({Fault::kTimeout, "timed out"});
}

void HealthCheck::begin() {
  // These refer to the settings that they were made with.
  stream_.reset();
  handshake_.reset();
  checked_with_ = settings_;
  plan_ = plan_for(*settings_, *server_.health);
  if (is_probe() && server_.health->healthy()) return rest();
  pool_.emplace(loop_, nullptr, settings_, server_);
  state_ = State::kAwaitingVerdict;
  body_size_ = 0;
  timer_.start(plan_.timeout);
  if (plan_.type == config::HealthCheck::Type::kHttp) {
    carrier_ = &pool_->open(*this, {.connect_timeout = plan_.timeout}, {});
  } else {
    stream_.emplace(loop_, static_cast<net::Stream::Handler*>(this));
    handshake_ = pool_->dial(*stream_, nullptr);
  }
}

void HealthCheck::on_connected() {
  const auto& tls = checked_with_->tls;
  const Server& server = pool_->server();
  http::Request request;
  request.method = is_probe() ? "OPTIONS" : "GET";
  request.target = plan_.path;
  request.authority = plan_.host;
  if (request.authority.empty() && tls) request.authority = tls->options.server_name;
  if (request.authority.empty()) {
    request.authority =
        std::holds_alternative<Endpoint>(server.address) ? server.configured->label : "localhost";
  }
  request.headers.add("User-Agent", "twostep-health-check");
  carrier_->send_head(request);
}

void HealthCheck::write_head(http::Response& response) {
  if (response.is_interim()) return;
  const bool passed = is_probe() || (response.status >= 200 && response.status < 400);
  judge(passed ? Result<>() : fail("answered {}", response.status));
  // Hanging up now would give the backend a broken pipe.
  state_ = State::kReadingBody;
}

void HealthCheck::write_body(Bytes data) {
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
  if (!is_probe() && settings_->health) {
    server_.health->note_check(result.has_value());
  } else if (result) {
    server_.health->note_sign_of_life();
  }
  server_.report_health(*settings_, result ? "" : result.error());
}

void HealthCheck::hang_up() {
  if (carrier_ != nullptr) std::exchange(carrier_, nullptr)->release();
  if (stream_) stream_->close();
  pool_.reset();
}

void HealthCheck::rest() {
  hang_up();
  state_ = State::kResting;
  timer_.start(checked_with_ == settings_ ? plan_.interval : Duration{});
}

}  // namespace twostep::upstream
