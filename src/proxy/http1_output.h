#pragma once

#include "http/http1_writer.h"
#include "net/stream.h"

namespace twostep::proxy {

/// Writes a piece of a body to `stream` in that framing.
void write_body(net::Stream& stream, http::Framing framing, Bytes data);

/// Shows that the body is whole: by the last chunk, or by ending the stream's output.
void end_body(net::Stream& stream, http::Framing framing, const http::Headers& trailers);

/// How much a source may feed `stream` now.
inline size_t output_room(const net::Stream& stream) {
  return stream.congested() ? 0 : net::Stream::kLargestRead;
}

}  // namespace twostep::proxy
