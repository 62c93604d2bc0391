#pragma once

#include <memory>
#include <optional>

#include "net/timer.h"
#include "proxy/backend.h"

namespace twostep::proxy {

/// Checks one server at its upstream's interval, on a new connection each time, for as long as it exists.
class HealthCheck final : Carrier::Listener, net::Stream::Handler {
 public:
  HealthCheck(net::Loop& loop, std::shared_ptr<const config::Upstream> upstream, Server server,
              http::Limits limits);
  ~HealthCheck();

 private:
  void on_timer();
  void begin();
  void stop();
  void conclude(const Result<>& result);

  // Type http.
  void on_connected() override;
  void on_response(http::Response& response) override;
  void on_response_body(Bytes) override {}
  void on_response_end(const http::Headers&) override {}
  void on_backend_drained() override {}
  void on_backend_error(const BackendError& error) override { conclude(tl::unexpected(error.text)); }
  size_t response_room() const override { return net::Stream::kLargestRead; }

  // Type tcp.
  void on_ready() override;
  void on_input() override {}
  void on_failure(const net::Stream::Failure& failure) override { conclude(tl::unexpected(failure.text)); }

  net::Loop& loop_;
  std::shared_ptr<const config::Upstream> upstream_;
  const config::HealthCheck& settings_;
  Server server_;
  http::Limits limits_;
  net::Timer timer_;
  std::optional<Backend> backend_;  // Present during a check.
  Carrier* carrier_ = nullptr;
  std::unique_ptr<tls::Handshake> handshake_;
  std::optional<net::Stream> stream_;
};

}  // namespace twostep::proxy
