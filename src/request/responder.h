#pragma once

#include <optional>

#include "base/time.h"
#include "http/response_sink.h"
#include "overload/holder.h"

namespace twostep::request {

/// Makes the response to one request, once its steps have passed it. It is given a `http::ResponseHandler`,
/// which it may call from `start` and from the loop.
class Responder {
 public:
  enum class State : uint8_t {
    kStarting,    // It cannot take the body yet, and keeps its own time.
    kCollecting,  // It takes the body, but has asked no backend yet.
    kRunning,
    kStopped,
  };

  /// Why a responder is stopped for making no progress.
  struct Timeout {
    std::string_view key;     // Under `timeouts`.
    bool open_ended = false;  // A response of no stated length has begun.
    bool client_left = false;
  };

  virtual ~Responder() = default;

  virtual void start() = 0;
  virtual State state() const = 0;

  /// The request's body, until the responder has stopped. It may come though there is no room.
  virtual void send_body(Bytes) {}
  virtual void send_end(const http::Headers& /*trailers*/) {}
  virtual size_t room() const { return 0; }

  /// There may be room for more of the response.
  virtual void resume() {}

  /// See `net::Stream::time_since_delivery`.
  virtual std::optional<Duration> time_since_delivery() const { return std::nullopt; }

  virtual void add_to(overload::Holding&) const {}

  /// After any of these, the handler hears no more.
  virtual void stop() = 0;
  virtual void give_way() { stop(); }
  virtual void time_out(const Timeout&) { stop(); }
};

}  // namespace twostep::request
