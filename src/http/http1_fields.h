#pragma once

#include <string_view>

#include "http/message.h"

// Reads the field lines of HTTP/1.x heads and trailers (RFC 9112 §5).
namespace twostep::http {

/// Takes a line off `text`. Only a backend's may end in a bare LF: a client's keeps it, and no grammar
/// accepts that.
std::string_view take_line(std::string_view& text, Sender sender);

/// Fields, sorted into those that are passed on and those that speak to us.
struct Fields {
  Headers end_to_end;
  Headers hop_by_hop;
};

/// Reads up to the empty line. A backend may fold a line, put blanks before a colon, or put control bytes in
/// a value, except in a framing field.
Parsed<void> read_fields(std::string_view text, Sender sender, const Limits& limits, Fields& fields);

}  // namespace twostep::http
