#pragma once

#include <memory>

#include "ingress/client.h"
#include "net/timer.h"
#include "request/access_log.h"
#include "request/admission.h"
#include "request/downstream.h"
#include "request/forwarding.h"
#include "upstream/fetch.h"

namespace twostep::proxy {

/// One request and its response, between a client and a backend of any HTTP version. It decides where the
/// request goes, ties each direction's pace to its reader's, and says who is to blame when nothing moves.
class Exchange final : public net::Retirable, Fetch::Handler {
 public:
  Exchange(Client& client, Downstream& downstream);

  /// `version` is for a request that could not be read.
  void start(http::Parsed<http::Request> request, http::Version version);

  /// How much of the request's body can be taken now. At zero, wait for `Downstream::resume`.
  size_t request_room() const;

  void on_request_body(Bytes data);
  void on_request_end(http::Headers& trailers);

  /// The rest of the request is malformed.
  void on_request_error(const http::Refusal& refusal);

  /// The client has closed its side in the middle of the request.
  void on_request_cut();

  /// Some of the response has gone out, and there may be room for more.
  void on_client_drained();

  /// There may be room for more of the response, though none of it has moved.
  void resume_response() { fetch_.resume(); }

  /// Ends the exchange without another call to the downstream.
  void on_client_gone();

  bool done() const { return done_; }

 private:
  enum class Party : uint8_t { kBackend, kClient, kEither };

  /// Who must move next, and for how long they may not.
  struct Wait {
    Party party = Party::kBackend;
    Duration limit{};
  };

  enum class Body : uint8_t {
    kSized,  // Or not yet begun.
    kOpenEnded,
    kStream,  // Events or gRPC messages, between which any time may pass.
  };
  static Body body_of(const http::Response& response);

  void admit();
  void forward(const Requester& requester);
  void serve(const AcmeChallenge& challenge);
  void send_reply(const Reply& reply);
  void send_head(http::Response& response);
  std::optional<std::string_view> check_switch(http::Response& response) const;

  void on_response(http::Response& response) override;
  void on_response_body(Bytes data) override;
  void on_response_end(const http::Headers& trailers) override;
  void on_fetch_progress() override;
  void on_fetch_failed(uint16_t status) override;
  size_t response_room() const override { return downstream_.room(); }
  bool admit_wide_window() override { return downstream_.admit_wide_window(); }
  bool client_provoked_close() const override;

  /// Answers with `reply` if the response has not begun, and otherwise cuts it short.
  void fail(const Reply& reply, std::string_view outcome);

  /// Finishes if nothing is left to do, and otherwise renews the timeout.
  void on_progress();
  Wait current_wait() const;
  bool discards_request() const;
  Duration client_delay() const;
  void on_timeout();
  void on_backend_timeout();
  void finish(Downstream::Outcome outcome);
  void conclude();

  Client& client_;
  Downstream& downstream_;
  std::shared_ptr<Frontend> frontend_;
  const config::Route* route_ = nullptr;
  std::unique_ptr<const config::Route> reconciled_route_;  // See `Decision`.
  http::Request request_;
  Fetch fetch_;
  AccessRecord record_;
  net::Timer timer_;
  std::shared_ptr<Exchange*> handle_;  // For work on another thread to find its way back.
  std::optional<Instant> awaiting_client_since_;
  Duration earlier_client_delay_{};
  size_t interim_responses_ = 0;
  Body response_body_ = Body::kSized;
  bool awaiting_continue_ = false;
  bool request_ended_ = false;  // A switch of protocols opens the request again,
  bool client_ended_ = false;   // unless the client has itself said that no more will come.
  bool wants_rest_ = false;     // The backend has answered, and still gets the rest of the request.
  bool switched_ = false;
  bool response_ended_ = false;
  bool done_ = false;
};

}  // namespace twostep::proxy
