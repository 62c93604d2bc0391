#pragma once

#include "http/http1_writer.h"
#include "net/stream.h"

namespace twostep::net {

/// Writes a piece of a body to `stream` in that framing.
void write_body(Stream& stream, http::Framing framing, Bytes data);

/// Shows that the body is whole: by the last chunk, or by ending the stream's output.
void end_body(Stream& stream, http::Framing framing, const http::Headers& trailers);

}  // namespace twostep::net
