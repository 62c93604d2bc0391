#include "proxy/http2_server.h"

#include <algorithm>

#include "http/http2_stream.h"
#include "proxy/exchange.h"

namespace twostep::proxy {

using http::Http2Error;

/// One stream and its exchange. It stays until both are over.
class Http2Server::Call final : public net::Retirable,
                                public SetMember,
                                http::Http2Stream::Listener,
                                Downstream {
 public:
  Call(Http2Server& server, int32_t id)
      : server_(server), stream_(server.session(), *this, id), exchange_(server.client_, *this) {
    ++server_.exchanges_;
  }

  Exchange& exchange() { return exchange_; }

  void on_end_of_input() {
    if (!stream_.received_end()) on_refusal({400, "the request ended within its body"});
  }

 private:
  void on_body(Bytes data) override {
    exchange_.on_request_body(data);
    if (exchange_.request_room() != 0) resume();
  }

  void on_end(http::Headers& trailers) override { exchange_.on_request_end(trailers); }

  void on_refusal(const http::Refusal& refusal) override { exchange_.on_request_error(refusal); }
  void on_sent() override { exchange_.on_client_drained(); }

  void on_closed(Http2Error error) override {
    closed_ = true;
    if (exchange_.done()) return retire();
    // After a clean end, the exchange may still be handing the last of the request to the backend.
    if (error == Http2Error::kNone && stream_.sent_end() && stream_.received_end()) return;
    exchange_.on_client_gone();
    on_exchange_done(Outcome::kCut);
  }

  void send_head(const http::Response& response) override { stream_.send_response(response); }
  void send_body(Bytes data) override { stream_.send_body(data); }
  void send_end(const http::Headers& trailers) override { stream_.send_end(trailers); }
  size_t room() const override { return stream_.room(); }
  bool admit_wide_window() override { return stream_.claim_wide_slot(); }
  bool sending() const override { return !stream_.sent_end(); }
  void resume() override { stream_.release_window(); }
  std::optional<Duration> time_since_delivery() const override {
    return server_.time_since_congested_delivery();
  }

  void on_exchange_done(Outcome outcome) override {
    --server_.exchanges_;
    server_.schedule_send();
    if (closed_) return retire();
    if (outcome != Outcome::kAnswered) {
      stream_.reset(outcome == Outcome::kCut ? Http2Error::kInternal : Http2Error::kCancel);
    } else if (!stream_.received_end()) {
      stream_.reset(Http2Error::kNone);  // RFC 9113 §8.1: the rest of the request is not needed.
    }
  }

  void retire() { server_.client_.worker().loop().retire(server_.calls_.remove(*this)); }

  Http2Server& server_;
  http::Http2Stream stream_;
  Exchange exchange_;
  bool closed_ = false;
};

Http2Server::Http2Server(Client& client)
    : Http2Link(client.stream(), http::Http2Session::Role::kServer, client.site()->snapshot().http_limits(),
                client.site()->config().limits.streams),
      client_(client),
      farewell_timer_(client.worker().loop(), [this] { on_farewell_timer(); }) {
  client_.timer().start(std::min(client.timeouts().idle, client.timeouts().request_header));
  schedule_send();
  // A client that has only just connected gets to send its first requests before it is told to go.
  if (client_.draining()) farewell_timer_.start(kDrainGrace);
}

Http2Server::~Http2Server() = default;

void Http2Server::on_input() {
  receive();
  if (client_.stream().input_ended()) on_end_of_input();
}

void Http2Server::on_end_of_input() {
  for (Call* call : calls_.list()) call->on_end_of_input();
  // The client may have half-closed, or be gone. Only a write that fails tells which.
  session().go_away();
  farewell_timer_.start(std::chrono::milliseconds(100));
}

void Http2Server::on_request(int32_t id, http::Parsed<http::Request>&& request) {
  wait_ = Wait::kNothing;
  client_.timer().stop();
  served_ = true;
  calls_.add(std::make_unique<Call>(*this, id)).exchange().start(std::move(request), http::Version::kHttp2);
}

void Http2Server::send_frames() {
  if (closed_) return;
  if (client_.draining() && served_ && !warned_) on_drain();
  session().send();
  if (const auto& violation = session().violation()) {
    if (!violation->limit.empty()) client_.worker().count_refusal(violation->limit);
    client_.log_violation(fmt::format("HTTP/2: {}", violation->why));
    return close();
  }
  session().finished() && exchanges_ == 0 ? close() : update_wait();
}

void Http2Server::update_wait() {
  // Pings and other control frames do not renew the timer: they are not progress.
  const Wait wait = session().reading_head() ? Wait::kRestOfHead
                    : exchanges_ == 0        ? Wait::kRequest
                                             : Wait::kNothing;
  if (std::exchange(wait_, wait) == wait) return;
  if (wait == Wait::kNothing) return client_.timer().stop();
  client_.timer().start(wait == Wait::kRequest ? client_.timeouts().idle : client_.timeouts().request_header);
}

void Http2Server::on_drained() {
  schedule_send();
  for (Call* call : calls_.list()) call->exchange().resume_response();
}

void Http2Server::on_drain() {
  farewell_timer_.start(kDrainGrace);
  if (!served_) return;
  warned_ = true;
  session().begin_shutdown();
}

void Http2Server::on_farewell_timer() {
  session().go_away();
  if (!client_.stream().input_ended()) return;
  session().ping();
  farewell_timer_.start(kDrainGrace);
}

void Http2Server::on_timeout() {
  session().go_away();
  session().send();
  close();
}

void Http2Server::on_failure(const net::Stream::Failure& failure) {
  client_.log_failure(failure);
  close();
}

void Http2Server::close() {
  closed_ = true;
  farewell_timer_.stop();
  for (Call* call : calls_.list()) call->exchange().on_client_gone();
  client_.close(net::Ending::kClean);
}

}  // namespace twostep::proxy
