#pragma once

#include "http/http2_session.h"
#include "net/stream.h"

namespace twostep::net {

/// Joins an HTTP/2 session to a stream. Frames are written at the end of the loop's turn, all together.
class Http2Link : protected http::Http2Session::Host, Deferred {
 protected:
  Http2Link(Stream& stream, http::Http2Session::Role role, const http::Limits& limits, size_t max_streams)
      : wire_(stream), session_(role, *this, limits, max_streams) {}
  ~Http2Link() override = default;

  /// Gives the stream's input to the session.
  void receive() {
    session_.receive(wire_.input().bytes(), wire_.loop().now());
    wire_.input().clear();
  }

  /// Writes what the session has ready, and closes if it has finished.
  virtual void send_frames() = 0;

  void schedule_send() final { wire_.loop().defer(*this); }

  http::Http2Session& session() { return session_; }
  const http::Http2Session& session() const { return session_; }

  /// The socket's progress stands for a stream's only while the socket is what holds it up.
  std::optional<Duration> time_since_congested_delivery() const {
    return congested() ? std::optional(wire_.time_since_delivery()) : std::nullopt;
  }

 private:
  void write(Bytes bytes) final { wire_.write(bytes); }
  bool congested() const final { return wire_.congested(); }
  bool short_of_memory() const final { return wire_.loop().short_of_memory(); }
  size_t record_room(size_t wanted) final { return wire_.record_room(wanted); }
  void end_record() final { wire_.end_record(); }
  void gather(size_t size) final { wire_.gather(size); }
  void send_gathered() final { wire_.send_gathered(); }
  void run_deferred() final { send_frames(); }

  Stream& wire_;
  http::Http2Session session_;
};

}  // namespace twostep::net
