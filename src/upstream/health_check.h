#pragma once

#include <memory>
#include <optional>

#include "net/timer.h"
#include "upstream/connection_pool.h"

namespace twostep::proxy {

/// Checks one server at intervals, on a new connection each time, for as long as it exists.
///
/// Where the upstream has no `health`, it is a probe, which only looks for a sign that a failed server is
/// back.
class HealthCheck final : Carrier::Handler, net::Stream::Handler {
 public:
  HealthCheck(net::Loop& loop, std::shared_ptr<const config::Upstream> upstream, Server server,
              http::Limits limits);
  ~HealthCheck();

 private:
  enum class State : uint8_t { kResting, kAwaitingVerdict, kReadingBody };

  bool is_probe() const { return !upstream_->health; }
  void on_timer();
  void begin();
  void judge(const Result<>& result);
  void rest();

  // Type http.
  void on_connected() override;
  void on_response(http::Response& response) override;
  void on_response_body(Bytes data) override;
  void on_response_end(const http::Headers&) override { rest(); }
  void on_backend_drained() override {}
  void on_backend_error(const BackendError& error) override;
  size_t response_room() const override { return net::Stream::kLargestRead; }

  // Type tcp.
  void on_ready() override;
  void on_input() override {}
  void on_failure(const net::Stream::Failure& failure) override;

  net::Loop& loop_;
  std::shared_ptr<const config::Upstream> upstream_;
  Server server_;
  config::HealthCheck settings_;
  http::Limits limits_;
  net::Timer timer_;
  State state_ = State::kResting;
  size_t body_size_ = 0;
  std::optional<ConnectionPool> pool_;  // Present during a check.
  Carrier* carrier_ = nullptr;
  std::unique_ptr<tls::Handshake> handshake_;
  std::optional<net::Stream> stream_;
};

}  // namespace twostep::proxy
