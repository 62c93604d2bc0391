#pragma once

#include "base/owned_set.h"
#include "net/timer.h"
#include "quic/http3/session.h"
#include "request/access_log.h"

namespace twostep::ingress {

class QuicClient;

/// Serves HTTP/3 to a client: one exchange for each stream.
class Http3Driver final : quic::Http3Session::Host {
 public:
  Http3Driver(QuicClient& client, quic::Connection& connection, size_t max_streams);
  ~Http3Driver();

  quic::Application& application() { return session_; }

  /// Comes before each datagram.
  void expect_input() { tally_before_input_ = memory_tally.total(); }

  /// In place of the connection's `send`.
  void send(Instant now);

  void drain();

  /// Sends GOAWAY, and ends the connection.
  void say_goodbye();

  /// Ends the exchanges of a connection that has ended.
  void end_exchanges(request::Outcome outcome);

  bool has_streams() const { return session_.has_streams(); }

  /// Apart from the exchanges'.
  size_t held_bytes() const;

 private:
  class Call;

  void schedule_send() override;
  void on_request(int64_t id, http::Parsed<http::Request>&& request) override;
  void on_flood(std::string_view limit) override;
  http::Limits limits() const override;
  bool short_of_memory() const override;

  void set_busy(bool busy);
  void on_timeout();
  void update_timeout();

  QuicClient& client_;
  quic::Connection& connection_;
  quic::Http3Session session_;
  OwnedSet<Call> calls_;
  net::Timer timeout_;
  net::Timer farewell_timer_;
  std::optional<Instant> request_due_;  // Absent while an exchange is in progress.
  Instant last_close_{};                // Of a stream.
  size_t tally_before_input_ = memory_tally.total();
  size_t exchanges_ = 0;  // Those not yet done.
  bool gone_away_ = false;
};

}  // namespace twostep::ingress
