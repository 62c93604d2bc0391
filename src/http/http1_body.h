#pragma once

#include "base/bytes.h"
#include "http/http1_head.h"
#include "http/message.h"

namespace twostep::http {

/// How an HTTP/1.x body's end is shown.
enum class Framing : uint8_t { kLength, kChunked, kUntilClose };

/// Takes the framing off a body as it streams by (RFC 9112 §6, §7.1). A backend may pad a chunk's size with
/// blanks, and end a line with a bare LF.
class BodyDecoder {
 public:
  struct Step {
    size_t consumed = 0;  // Zero when more input is needed, or the body is done.
    Bytes data;           // Part of the input.
  };

  /// For bytes that have no framing, and so are never `done`.
  BodyDecoder() = default;
  explicit BodyDecoder(const Request& request) : BodyDecoder(request, Sender::kClient, false) {}
  explicit BodyDecoder(const Response& response)
      : BodyDecoder(response, Sender::kBackend, response.ends_with_connection) {}

  /// Reads one piece from the start of `input`. The caller then drops the consumed bytes.
  Parsed<Step> next(Bytes input, const Limits& limits);

  bool done() const { return state_ == State::kDone; }
  bool ends_with_connection() const { return state_ == State::kUntilClose; }

  /// Whether some of the framing had to be forgiven, so that the connection is not to be used again.
  bool was_odd() const { return odd_; }

  /// Complete once `done`.
  Headers& trailers() { return trailers_; }

 private:
  enum class State : uint8_t { kUntilClose, kLength, kChunkSize, kChunkData, kChunkEnd, kTrailers, kDone };

  BodyDecoder(const Message& message, Sender sender, bool until_close);

  /// Notes an oddity, and returns whether the sender is allowed it.
  bool forgive();

  Step take_data(Bytes input, State after);
  Parsed<Step> take_chunk_size(std::string_view input);
  Parsed<Step> take_chunk_end(std::string_view input);
  Parsed<Step> take_trailers(std::string_view input, const Limits& limits);

  State state_ = State::kUntilClose;
  Sender sender_ = Sender::kClient;
  bool odd_ = false;
  bool size_ended_in_crlf_ = false;
  bool data_ended_in_cr_ = false;
  HeadScanner scanner_;
  uint64_t remaining_ = 0;
  Headers trailers_;
};

}  // namespace twostep::http
