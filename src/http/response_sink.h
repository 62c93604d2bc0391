#pragma once

#include <cstddef>
#include <cstdint>

#include "base/bytes.h"
#include "http/message.h"

namespace twostep::http {

/// Where a response goes next: any interim heads, then the final one, its body, and always its end.
class ResponseSink {
 public:
  virtual void write_head(Response& response) = 0;
  virtual void write_body(Bytes data) = 0;
  virtual void write_end(Headers& trailers) = 0;

  /// How much `write_body` can take now without queueing much. At zero the source waits to be resumed.
  virtual size_t response_room() const = 0;

  /// Whether the response may get megabytes ahead of its reader, as an HTTP/2 backend's wide window lets it.
  /// A client's connection grants that to few responses at a time.
  virtual bool admit_wide_window() { return false; }

 protected:
  ~ResponseSink() = default;
};

/// Whoever is sending a request and awaits its response.
class ResponseHandler : public ResponseSink {
 public:
  /// Ends the response with a body that outlives the handler, which may therefore send it as there is room.
  virtual void end_with(Bytes lasting) {
    write_body(lasting);
    Headers no_trailers;
    write_end(no_trailers);
  }

  /// The request has begun to go, or some more of it has, so there may be room for more.
  virtual void on_progress() = 0;

  /// No more of a response will come, and the cause has been logged. `status` is 502, 503 or 504.
  virtual void on_failure(uint16_t status) = 0;

  /// A limit leaves no room for the request, and that has been counted.
  virtual void on_overload() = 0;

  /// If the client has closed its side, even behind unread bytes, stops the request and returns true. It
  /// costs a system call.
  virtual bool drop_if_client_left() = 0;

  /// Whether the client has given a backend cause to hang up.
  virtual bool client_provoked_close() const = 0;

 protected:
  ~ResponseHandler() = default;
};

}  // namespace twostep::http
