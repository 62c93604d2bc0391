#pragma once

#include <memory>
#include <optional>

#include "net/timer.h"
#include "upstream/connection_pool.h"

namespace twostep::upstream {

/// Checks one server at intervals, on a new connection each time, for as long as it exists.
///
/// Where the upstream has no `health`, it is a probe, which only looks for a sign that a failed server is
/// back.
class HealthCheck final : Carrier::Handler, net::Stream::Handler {
 public:
  explicit HealthCheck(net::Loop& loop);
  ~HealthCheck();

  /// Says what to check. New settings are tried as soon as any check under way has ended.
  void follow(std::shared_ptr<const Settings> settings, Server server);

 private:
  enum class State : uint8_t { kResting, kAwaitingVerdict, kReadingBody };

  static config::HealthCheck plan_for(const Settings& settings, const Health& health);
  bool is_probe() const { return !checked_with_->health; }
  void on_timer();
  void begin();
  void judge(const Result<>& result);
  void hang_up();
  void rest();

  // Type http.
  void on_connected() override;
  void write_head(http::Response& response) override;
  void write_body(Bytes data) override;
  void write_end(http::Headers&) override { rest(); }
  void on_backend_drained() override {}
  void on_backend_error(const BackendError& error) override;
  size_t response_room() const override { return net::Stream::kLargestRead; }

  // Type tcp.
  void on_ready() override;
  void on_input() override {}
  void on_failure(const net::Stream::Failure& failure) override;

  net::Loop& loop_;
  std::shared_ptr<const Settings> settings_;
  Server server_;
  net::Timer timer_;
  State state_ = State::kResting;

  // Of the latest check.
  std::shared_ptr<const Settings> checked_with_;
  config::HealthCheck plan_;
  std::optional<ConnectionPool> pool_;
  Carrier* carrier_ = nullptr;
  std::unique_ptr<tls::Handshake> handshake_;
  std::optional<net::Stream> stream_;
  size_t body_size_ = 0;
};

}  // namespace twostep::upstream
