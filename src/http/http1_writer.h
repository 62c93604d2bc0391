#pragma once

#include "base/buffer.h"
#include "http/http1_body.h"
#include "http/message.h"

// Writes HTTP/1.1. Framing is always made anew from the message model, never copied from a peer.
namespace twostep::http {

/// Writes a request's head, and returns how its body must be framed.
Framing write_request(const Request& request, Buffer& out);

/// Writes a response's head for a client of that version, and returns how its body must be framed.
/// Clears `keep_alive` if only closing can show where the body ends.
Framing write_response(const Response& response, Version client, bool& keep_alive, Buffer& out);

/// The line that goes before a chunk of `size` bytes. `kChunkEnd` goes after it.
std::string chunk_start(size_t size);
inline constexpr std::string_view kChunkEnd = "\r\n";

void write_last_chunk(const Headers& trailers, Buffer& out);

}  // namespace twostep::http
