#include "net/http1_output.h"

namespace twostep::net {

void write_body(Stream& stream, http::Framing framing, Bytes data) {
  if (data.empty()) return;  // An empty chunk would end the body.
  const bool chunked = framing == http::Framing::kChunked;
  if (chunked) stream.write(as_bytes(http::chunk_start(data.size())));
  stream.write(data);
  if (chunked) stream.write(as_bytes(http::kChunkEnd));
}

void end_body(Stream& stream, http::Framing framing, const http::Headers& trailers) {
  if (framing == http::Framing::kUntilClose) return stream.end_output();
  if (framing != http::Framing::kChunked) return;
  Buffer last_chunk;
  http::write_last_chunk(trailers, last_chunk);
  stream.write(last_chunk.bytes());
}

}  // namespace twostep::net
