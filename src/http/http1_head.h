#pragma once

#include <string_view>

#include "http/message.h"

// Reads HTTP/1.x heads (RFC 9112). Whatever two parsers could read differently is refused.
namespace twostep::http {

/// Finds the end of a head or of trailers that arrive in pieces, looking at each byte once.
class HeadScanner {
 public:
  /// The length of the lines at the start of `input`, through the empty one; zero if it has not come.
  /// Until then each call's `input` must begin with the last call's.
  Parsed<size_t> find_end(std::string_view input, const Limits& limits);

  /// The same for a response's head, which may follow a few blank lines. Another protocol is refused at once.
  Parsed<size_t> find_response_end(std::string_view input, const Limits& limits);

 private:
  uint32_t scanned_ = 0;
};

/// These take the lines that `HeadScanner` found. A response whose status line or framing was odd comes
/// without `keep_alive`.
Parsed<Request> parse_request(std::string_view head, const Limits& limits);
Parsed<Response> parse_response(std::string_view head, bool answers_head, const Limits& limits);
Parsed<Headers> parse_trailers(std::string_view lines, Sender sender, const Limits& limits);

}  // namespace twostep::http
