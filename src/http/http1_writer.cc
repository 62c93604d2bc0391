#include "http/http1_writer.h"

#include <array>
#include <charconv>

namespace twostep::http {
namespace {

constexpr size_t kUsualHead = 1024;

std::string digits(uint64_t number, int base = 10) {
  std::array<char, 20> text{};
  return {text.begin(), std::to_chars(text.begin(), text.end(), number, base).ptr};
}

template <typename... Parts>
void write_line(Buffer& out, const Parts&... parts) {
  (out.append(std::string_view(parts)), ...);
  out.append("\r\n");
}

void write_fields(const Headers& headers, Buffer& out) {
  for (const Field field : headers) out.append(field.line());
  out.append("\r\n");
}

Framing write_framing(const Message& message, bool can_chunk, Buffer& out) {
  // HTTP/2 can have both a length and trailers. Here only chunks can carry them.
  const bool wants_chunks = message.has_body && (!message.content_length || message.headers.find("trailer"));
  if (wants_chunks && can_chunk) {
    write_line(out, "Transfer-Encoding: chunked");
    return Framing::kChunked;
  }
  if (message.content_length) write_line(out, "Content-Length: ", digits(*message.content_length));
  return message.has_body && !message.content_length ? Framing::kUntilClose : Framing::kLength;
}

}  // namespace

Framing write_request(const Request& request, Buffer& out) {
  out.reserve(kUsualHead);
  write_line(out, request.method, " ", request.target, " HTTP/1.1");
  write_line(out, "Host: ", request.authority);
  if (!request.upgrade.empty()) write_line(out, "Connection: upgrade\r\nUpgrade: ", request.upgrade);
  if (request.accepts_trailers) write_line(out, "Connection: te\r\nTE: trailers");
  const Framing framing = write_framing(request, true, out);
  // RFC 9110 §8.6: these methods state their length even when it is zero.
  if (!request.has_body && !request.content_length &&
      (request.method == "POST" || request.method == "PUT" || request.method == "PATCH")) {
    write_line(out, "Content-Length: 0");
  }
  write_fields(request.headers, out);
  return framing;
}

Framing write_response(const Response& response, Version client, bool& keep_alive, Buffer& out) {
  out.reserve(kUsualHead);
  write_line(out, "HTTP/1.1 ", digits(response.status), " ",
             response.reason.empty() ? reason_phrase(response.status) : response.reason);
  Framing framing = Framing::kLength;
  if (response.status == kSwitchingProtocols) {
    write_line(out, "Connection: upgrade\r\nUpgrade: ", response.upgrade);
    framing = Framing::kUntilClose;
    keep_alive = false;
  } else if (!response.is_interim()) {
    if (response.status != 204) framing = write_framing(response, client != Version::kHttp10, out);
    if (framing == Framing::kUntilClose) keep_alive = false;
    if (!keep_alive) write_line(out, "Connection: close");
    if (keep_alive && client == Version::kHttp10) write_line(out, "Connection: keep-alive");
  }
  write_fields(response.headers, out);
  return framing;
}

std::string chunk_start(size_t size) { return digits(size, 16) + "\r\n"; }

void write_last_chunk(const Headers& trailers, Buffer& out) {
  write_line(out, "0");
  write_fields(trailers, out);
}

}  // namespace twostep::http
