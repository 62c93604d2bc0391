#pragma once

#include "http/http1_body.h"
#include "upstream/connection.h"

namespace twostep::upstream {

/// An HTTP/1.1 connection to a backend. It carries one request at a time.
class Http1Connection final : public Connection, Carrier {
 public:
  Http1Connection(ConnectionPool& pool, const Caller& caller, Permit permit)
      : Connection(pool, caller, std::move(permit), sizeof(Http1Connection)) {}
  Http1Connection(ConnectionPool& pool, Handover& handover)
      : Connection(pool, handover, sizeof(Http1Connection)), reused_(true) {}

  bool has_room_for(const Caller&) const override { return handler_ == nullptr; }
  Carrier& lend(Carrier::Handler& handler, const Caller& caller) override;

 private:
  /// The state of one request and its response.
  struct Turn {
    http::HeadScanner scanner;
    http::BodyDecoder body;
    http::Framing request_framing = http::Framing::kLength;
    bool answers_head = false;
    bool request_done = false;
    bool heard = false;  // Some of a response has come.
    bool in_body = false;
    bool response_done = false;
    bool switched = false;
    bool giving_way = false;
    bool keep_alive = true;  // Until a head, interim or final, or the body says otherwise.
  };

  bool ready() const override { return Connection::ready(); }
  void send_head(const http::Request& request) override;
  void send_body(Bytes data) override;
  void send_end(const http::Headers& trailers) override;
  size_t room() const override;
  void resume() override { stream().resume_reading(); }
  std::optional<Duration> time_since_delivery() const override;
  void add_to(overload::Holding& holding) const override { add_share_to(holding, 1); }
  void release() override;
  void prepare_to_give_way() override { turn_.giving_way = true; }

  void on_connected() override { handler_->on_connected(); }
  void on_lost(const BackendError& error) override;
  size_t input_room() override;
  void on_input() override;
  void on_drained() override;
  bool reads_after_write_error() const override { return handler_ != nullptr && !turn_.response_done; }

  bool read_head();
  bool read_body();
  void on_end_of_input();
  void end_response();

  Carrier::Handler* handler_ = nullptr;
  Turn turn_;
  bool reused_ = false;
};

}  // namespace twostep::upstream
