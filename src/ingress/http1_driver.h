#pragma once

#include <memory>

#include "http/http1_body.h"
#include "ingress/client.h"
#include "request/downstream.h"

namespace twostep::ingress {

/// Serves HTTP/1.1 and 1.0 to a client, one request at a time. Pipelined requests wait their turn.
class Http1Driver final : public Driver, request::Downstream {
 public:
  explicit Http1Driver(Client& client);
  ~Http1Driver() override;

 private:
  struct Turn;

  size_t input_room() override;
  void on_input() override;
  void on_drained() override;
  void on_failure(const net::Stream::Failure& failure) override;
  void on_timeout() override;
  void on_drain() override;
  void add_to(overload::Holding& holding) const override;
  void give_way() override;

  void write_head(http::Response& response) override;
  void write_body(Bytes data) override;
  void write_end(http::Headers& trailers) override;
  size_t response_room() const override;
  bool admit_wide_window() override { return true; }
  bool sending() const override { return client_.stream().congested(); }
  bool needs_request_end() const override;
  bool input_ended() const override { return client_.stream().input_ended(); }
  size_t held_bytes() const override { return client_.stream().held_bytes(); }
  void resume() override { client_.stream().resume_reading(); }
  std::optional<Duration> time_since_delivery() const override;
  void on_exchange_done(Ending ending) override;

  void await_request(Duration patience);
  void read_head();
  void begin(http::Parsed<http::Request> request);
  void read_body();

  Client& client_;
  std::unique_ptr<Turn> turn_;  // Null between requests, which keeps an idle connection small.
  Duration patience_after_rest_{};
  http::HeadScanner scanner_;
  bool in_head_ = false;
};

}  // namespace twostep::ingress
