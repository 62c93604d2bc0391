#pragma once

#include "base/buffer.h"
#include "upstream/attempts.h"
#include "upstream/carrier.h"
#include "upstream/logins.h"

namespace twostep::upstream {

/// Gets one request answered by some server of an upstream, trying again whenever that is safe.
class Fetch final : Carrier::Handler, Applicant {
 public:
  enum class State : uint8_t { kStopped, kConnecting, kConnected };

  /// The arguments must outlive the fetch. `request` and `request_id` are first read by `start`.
  Fetch(Balancer& balancer, Reporter& reporter, http::ResponseHandler& handler, const http::Request& request,
        const std::string& request_id)
      : handler_(handler), request_(request), request_id_(request_id), attempts_(balancer, reporter, *this) {}

  /// `logins` is null if the client is a trusted proxy, whose connection is no one user's. `address` answers
  /// for what the fetch holds.
  void start(const net::Peer& peer, Logins* logins, std::optional<IpAddress> address,
             Duration connect_timeout);

  /// Before `start`, for an upstream with affinity: keeps the client at its server, and sets any cookie that
  /// takes. `client` is its address, behind any trusted proxies.
  void follow_affinity(const std::optional<IpAddress>& client);

  /// These may come before a backend is connected or has agreed to switch protocols; the data then waits.
  void send_body(Bytes data);
  void send_end(const http::Headers& trailers);

  size_t room() const;
  void resume();

  /// Stops for a fault, and logs it.
  void blame(const BackendError& error);

  /// Stops. A backend that does not have the whole request sees it fail.
  void stop();

  /// The same, freeing at once whatever it can.
  void give_way();

  void add_to(overload::Holding& holding) const;

  State state() const { return state_; }
  const Attempts& attempts() const { return attempts_; }
  std::optional<Duration> time_since_delivery() const;

 private:
  /// Whether the request can be sent again.
  enum class Replay : uint8_t {
    kPossible,
    kOnlyIfUnprocessed,  // It has been replayed once, after it may have been acted on.
    kImpossible,         // Its body was not kept, or a response has begun.
  };

  void advance();
  std::optional<Holdup> choose_server();
  void on_holdup(Holdup holdup);
  void release_carrier();
  Sharing sharing_needed(bool has_logged_in) const;
  bool can_be_replayed() const;
  bool must_not_race() const;
  bool may_retry(Fault fault) const;
  void send_kept();
  void update_cookie(http::Response& response) const;
  bool passes_body() const { return state_ == State::kConnected && (request_.has_body || switched_); }
  std::optional<std::string_view> check_switch(http::Response& response) const;

  void on_woken() override;
  std::optional<IpAddress> address() const override { return caller_.address; }

  void on_connected() override;
  void write_head(http::Response& response) override;
  void write_body(Bytes data) override { handler_.write_body(data); }
  void write_end(http::Headers& trailers) override;
  void on_backend_drained() override { handler_.on_progress(); }
  void on_backend_error(const BackendError& reported) override;
  size_t response_room() const override { return handler_.response_room(); }
  bool admit_wide_window() override { return handler_.admit_wide_window(); }

  http::ResponseHandler& handler_;
  const http::Request& request_;
  const std::string& request_id_;
  Logins* logins_ = nullptr;
  Caller caller_;
  Attempts attempts_;
  Carrier* carrier_ = nullptr;             // Null while it waits to be admitted.
  Buffer kept_;                            // The body so far, while another try is possible.
  std::optional<http::Headers> trailers_;  // Present once the request has ended.
  uint16_t status_if_exhausted_ = 503;
  uint8_t unprocessed_ = 0;  // Tries that an HTTP/2 backend has turned away.
  State state_ = State::kStopped;
  Replay replay_ = Replay::kPossible;
  bool sets_cookie_ = false;
  bool switched_ = false;
  bool response_ended_ = false;
};

}  // namespace twostep::upstream
