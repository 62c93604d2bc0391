#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "http/response_sink.h"
#include "net/pending.h"
#include "overload/holder.h"
#include "request/reply.h"
#include "request/routing/rival.h"

namespace twostep::request {

struct Context;
enum class Outcome : uint8_t;

struct Continue {};

/// Pending work that asks a backend, and so holds more than the request does. Destruction cancels it.
class Subrequest {
 public:
  virtual ~Subrequest() = default;

  virtual void add_to(overload::Holding& holding) const = 0;

  /// These say why it is about to be destroyed.
  virtual void give_way() = 0;
  virtual void time_out() = 0;
};

/// What a step makes of a request: pass it on, answer it, or pause it. The body waits during a pause, and the
/// work is cancelled if the request ends first.
using Verdict = std::variant<Continue, Reply, net::Pending, std::unique_ptr<Subrequest>>;

/// How a step that has paused a request lets it go on. Call one of these once, from the loop. It may destroy
/// the pending work.
class Continuation {
 public:
  /// With a reply, that is the answer.
  virtual void resume(std::optional<Reply> reply) = 0;

  /// Answers for work that failed. `reply` must not belong to the work.
  virtual void fail(const Reply& reply, Outcome outcome) = 0;

  /// Ends the request of a client that has left.
  virtual void abandon() = 0;

 protected:
  ~Continuation() = default;
};

/// Hears of what a filter does in its own time.
class FilterHandler {
 public:
  /// Some of the response has moved on, or all of it, and the filter may have room again.
  virtual void on_filter_progress() = 0;

 protected:
  ~FilterHandler() = default;
};

/// A sink that passes a response on to the next. It must end the response in turn, though it may do so later.
class ResponseFilter : public http::ResponseSink {
 public:
  explicit ResponseFilter(http::ResponseSink& next) : next_(next) {}
  virtual ~ResponseFilter() = default;

  void write_head(http::Response& response) override { next_.write_head(response); }
  void write_body(Bytes data) override { next_.write_body(data); }
  void write_end(http::Headers& trailers) override { next_.write_end(trailers); }
  size_t response_room() const override { return next_.response_room(); }
  bool admit_wide_window() override { return next_.admit_wide_window(); }

  /// The next sink may have room again, for whatever the filter is holding.
  virtual void resume() {}

  /// The response is about to be cut short. This is the last chance to pass on what came before the fault.
  virtual void before_cut() {}

  /// The exchange is over, and nothing more may be passed on.
  virtual void stop() {}

  /// The memory that it holds, for the request's `Holding`.
  virtual size_t held_bytes() const { return 0; }

 protected:
  http::ResponseSink& next() const { return next_; }

  /// Must follow whatever the filter passes on from a callback of its own. It may end the exchange.
  void report_progress() const { handler_->on_filter_progress(); }

 private:
  friend class ResponsePath;

  http::ResponseSink& next_;
  FilterHandler* handler_ = nullptr;
};

/// One thing that a route does to its requests. It is made once for each configuration, and shared by all
/// workers.
class Step {
 public:
  virtual ~Step() = default;

  virtual Verdict on_request(Context&, Continuation&) const { return Continue{}; }
  virtual void on_request_trailers(const Context&, http::Headers& /*trailers*/) const {}

  /// A filter for the request's response, whoever makes that; null for none. It is asked for before any step
  /// runs.
  virtual std::unique_ptr<ResponseFilter> filter_response(Context&, http::ResponseSink& /*next*/) const {
    return nullptr;
  }
};

/// A step that a request must not get round by respelling its path. It also runs for requests that took
/// another route, of which its own is a rival.
class Rule : public Step {
 public:
  virtual Verdict on_rival_request(Context& context, Rival::Kind, Continuation& continuation) const {
    return on_request(context, continuation);
  }
};

}  // namespace twostep::request
