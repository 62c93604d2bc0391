#pragma once

#include "base/buffer.h"
#include "upstream/attempts.h"
#include "upstream/carrier.h"
#include "upstream/logins.h"

namespace twostep::proxy {

class WorkerServices;

/// Gets one request answered by some server of an upstream, trying again whenever that is safe.
class Fetch final : Carrier::Handler {
 public:
  class Handler {
   public:
    virtual void on_response(http::Response& response) = 0;
    virtual void on_response_body(Bytes data) = 0;
    virtual void on_response_end(const http::Headers& trailers) = 0;
    virtual size_t response_room() const = 0;
    virtual bool admit_wide_window() = 0;

    /// Whether the client has given the backend cause to hang up.
    virtual bool client_provoked_close() const = 0;

    /// A backend is connected or has taken some of the request, so there may be room for more.
    virtual void on_fetch_progress() = 0;

    /// The fetch has stopped and logged why. `status` is 502, 503 or 504.
    virtual void on_fetch_failed(uint16_t status) = 0;

   protected:
    ~Handler() = default;
  };

  /// The arguments must outlive the fetch. `request` and `request_id` are first read by `start`.
  Fetch(WorkerServices& worker, Handler& handler, const http::Request& request, const std::string& request_id)
      : worker_(worker), handler_(handler), request_(request), request_id_(request_id) {}

  /// `logins` is null if the client is a trusted proxy, whose connection is no one user's.
  void start(Balancer& balancer, const Peer& peer, Logins* logins, Duration connect_timeout);

  /// These may come before a backend is connected or has agreed to switch protocols; the data then waits.
  void send_body(Bytes data);
  void send_end(const http::Headers& trailers);

  /// Lets the data that waited for a switch of protocols go.
  void switch_protocols();

  size_t room() const;
  void resume();

  /// Stops for a fault that the listener found, and logs it.
  void blame(const BackendError& error);

  /// Stops. A backend that does not have the whole request sees it fail.
  void stop();

  bool active() const { return carrier_ != nullptr; }
  bool connected() const { return sent_head_; }
  const ConnectionPool* pool() const { return attempts_.pool().get(); }
  std::optional<Duration> time_since_delivery() const;

 private:
  void try_next_server();
  Sharing sharing_needed(bool has_logged_in) const;
  bool can_be_replayed() const;
  bool must_not_race() const;
  void send_kept();
  bool may_retry(Fault fault) const;
  bool passes_body() const { return sent_head_ && (request_.has_body || switched_); }

  void on_connected() override;
  void on_response(http::Response& response) override;
  void on_response_body(Bytes data) override { handler_.on_response_body(data); }
  void on_response_end(const http::Headers& trailers) override;
  void on_backend_drained() override { handler_.on_fetch_progress(); }
  void on_backend_error(const BackendError& reported) override;
  size_t response_room() const override { return handler_.response_room(); }
  bool admit_wide_window() override { return handler_.admit_wide_window(); }

  WorkerServices& worker_;
  Handler& handler_;
  const http::Request& request_;
  const std::string& request_id_;
  Balancer* balancer_ = nullptr;
  Logins* logins_ = nullptr;
  Caller caller_;
  Attempts attempts_;
  Carrier* carrier_ = nullptr;
  Buffer kept_;                            // The body so far, while another try is possible.
  std::optional<http::Headers> trailers_;  // Present once the request has ended.
  uint16_t status_if_exhausted_ = 503;
  uint8_t refusals_ = 0;  // Of HTTP/2 streams, unprocessed.
  bool replayed_ = false;
  bool repeatable_ = true;
  bool sent_head_ = false;
  bool switched_ = false;
  bool response_ended_ = false;
};

}  // namespace twostep::proxy
