#pragma once

#include <memory>
#include <optional>

#include "base/buffer.h"
#include "base/memory_tally.h"
#include "net/timer.h"
#include "request/context.h"
#include "request/downstream.h"
#include "request/response_path.h"

namespace twostep::request {

/// One request and its response. It takes the request through its steps to a responder, ties each direction's
/// pace to its reader's, and ends the exchange when whoever must move does not.
class Exchange final : public net::Retirable,
                       http::ResponseHandler,
                       Continuation,
                       FilterHandler,
                       overload::Holder {
 public:
  Exchange(Connection& connection, Downstream& downstream);

  /// `version` is for a request that could not be read.
  void start(http::Parsed<http::Request>&& request, http::Version version);

  /// In place of `start`: answers that there is no room, and keeps nothing of the request.
  void refuse_unread(http::Version version);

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
  void resume_response();

  /// Ends the exchange without another call to the downstream. `outcome` is logged unless the response was
  /// whole.
  void on_client_gone(Outcome outcome = Outcome::kClientLeft);

  /// The memory of the request itself, which lasts until the exchange is destroyed.
  size_t held_bytes() const {
    return memory_.bytes() + context_.request.headers.held_bytes() + context_.grant.held_bytes();
  }

  bool done() const { return phase_ == Phase::kDone; }

 private:
  enum class Phase : uint8_t {
    kInSteps,
    kResponding,
    kFinishing,  // The responder has ended its response. Some of it, or of the request, may yet have to move.
    kDone,
  };

  enum class Upload : uint8_t {
    kNone,  // The request has no body. A switch of protocols opens it.
    kAwaitingContinue,
    kOpen,
    kEnded,
  };

  /// What the final head, if there is one, means for the rest of the request.
  enum class Answer : uint8_t {
    kNone,
    kStopsUpload,  // RFC 9112 §9.5
    kTakesUpload,  // An early success may belong to a two-way stream.
    kSwitched,
  };

  enum class Body : uint8_t {
    kSized,  // Or not yet begun.
    kOpenEnded,
    kStream,  // Events or gRPC messages, between which any time may pass.
  };

  enum class Party : uint8_t { kResponder, kClient, kEither };

  /// Who must move next, and for how long they may not.
  struct Wait {
    Party party = Party::kResponder;
    Duration limit{};
  };

  /// What arrives of a request while a step has paused it.
  struct Pause {
    net::Pending work;
    std::unique_ptr<Subrequest> subrequest;  // In place of `work`.
    Buffer body;
    std::optional<http::Headers> trailers;
  };

  static Body body_of(const http::Response& response);

  void run_steps();
  void resume(std::optional<Reply> reply) override;
  void respond();
  void answer(const Reply& reply);
  void pass_body(Bytes data);
  void pass_end(http::Headers& trailers);

  void write_head(http::Response& response) override;
  void write_interim(http::Response& response);
  void write_body(Bytes data) override;
  void write_end(http::Headers& trailers) override;
  void end_with(Bytes lasting) override;
  size_t response_room() const override { return path_.entrance().response_room(); }
  bool admit_wide_window() override { return path_.entrance().admit_wide_window(); }
  void on_progress() override;
  void on_filter_progress() override { on_client_drained(); }
  void on_failure(uint16_t status) override { fail(Reply::error(status), Outcome::kBackendFailed); }
  void on_overload() override { fail(Reply::overload(), Outcome::kOverload); }
  bool drop_if_client_left() override;
  bool client_provoked_close() const override;

  overload::Holding holding() const override;
  void give_way() override;

  Responder::State responder_state() const {
    return responder_ ? responder_->state() : Responder::State::kStopped;
  }
  Subrequest* subrequest() const { return pause_ ? pause_->subrequest.get() : nullptr; }
  bool responding() const { return responder_state() != Responder::State::kStopped; }
  bool upload_is_open() const { return upload_ == Upload::kOpen || upload_ == Upload::kAwaitingContinue; }
  bool discards_upload() const;
  void stop_work();

  /// Answers with `reply` if the response has not begun, and otherwise cuts it short.
  void fail(const Reply& reply, Outcome outcome) override;
  void abandon() override;

  /// Finishes if nothing is left to do, and otherwise renews the timeout.
  void update();
  Wait current_wait() const;
  Duration client_delay() const;
  void on_timeout();
  void on_responder_timeout();
  void finish(Downstream::Ending ending);
  void conclude();

  Downstream& downstream_;
  Context context_;
  std::optional<Plan> plan_;
  std::unique_ptr<Pause> pause_;
  ResponsePath path_;
  std::unique_ptr<Responder> responder_;
  net::Timer timer_;
  MemoryEstimate memory_;
  Instant moved_;
  std::optional<Instant> awaiting_client_since_;
  Duration earlier_client_delay_{};
  size_t interim_responses_ = 0;
  Phase phase_ = Phase::kInSteps;
  Upload upload_ = Upload::kOpen;
  Answer answer_ = Answer::kNone;
  Body response_body_ = Body::kSized;
};

}  // namespace twostep::request
