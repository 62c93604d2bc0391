#include <algorithm>
#include <list>

#include "http/http1_writer.h"
#include "http/http2_stream.h"
#include "proxy/router.h"
#include "targets.h"

namespace twostep::fuzz {
namespace {

constexpr http::Limits kLimits{.header_bytes = 2048, .header_count = 32};

// What we write can be a little longer than what we read.
constexpr http::Limits kRereadLimits{.header_bytes = 8192, .header_count = 64};

http::Parsed<http::Request> parse(std::string_view head, const http::Limits& limits, http::Request*) {
  auto request = http::parse_request(head, limits);
  if (request && request->authority.empty()) request->authority = "a";  // As the proxy does for HTTP/1.0.
  return request;
}

http::Parsed<http::Response> parse(std::string_view head, const http::Limits& limits, http::Response*) {
  return http::parse_response(head, false, limits);
}

http::Framing write(const http::Request& request, Buffer& out) { return http::write_request(request, out); }

http::Framing write(const http::Response& response, Buffer& out) {
  bool keep_alive = true;
  return http::write_response(response, http::Version::kHttp11, keep_alive, out);
}

/// The whole messages in `wire` as we would write them, each with its body in one piece, when the bytes
/// arrive `piece` at a time.
template <typename Message>
std::string rewrite(std::string_view wire, size_t piece, const http::Limits& limits) {
  Buffer input;
  const auto receive = [&] {
    input.append(wire.substr(0, piece));
    return !std::exchange(wire, wire.substr(std::min(piece, wire.size()))).empty();
  };
  for (Buffer out;;) {
    const std::string so_far(as_text(out.bytes()));
    http::HeadScanner scanner;
    http::Parsed<size_t> size = 0;
    while ((size = scanner.find_end(as_text(input.bytes()), limits)) == 0U && receive()) continue;
    if (size.value_or(0) == 0) return so_far;
    const auto message = parse(as_text(input.bytes().first(*size)), limits, static_cast<Message*>(nullptr));
    if (!message) return so_far;
    input.consume(*size);

    std::string body;
    http::BodyDecoder decoder(*message);
    while (!decoder.done()) {
      const auto step = decoder.next(input.bytes(), limits);
      if (!step) return so_far;
      body += as_text(step->data);
      input.consume(step->consumed);
      if (step->consumed != 0 || receive()) continue;
      if (!decoder.ends_with_connection()) return so_far;
      break;
    }
    const bool chunked = write(*message, out) == http::Framing::kChunked;
    out.append(chunked && !body.empty() ? http::chunk_start(body.size()) + body + "\r\n" : body);
    if (chunked) http::write_last_chunk(decoder.trailers(), out);
  }
}

/// Messages do not depend on how the bytes were split, and what we write reads back unchanged.
template <typename Message>
void check_stream(std::string_view wire) {
  const std::string written = rewrite<Message>(wire, SIZE_MAX, kLimits);
  require(rewrite<Message>(wire, 1 + wire.size() % 7, kLimits) == written);
  require(rewrite<Message>(written, SIZE_MAX, kRereadLimits) == written);
}

/// The target that the backend gets belongs to the route that was chosen.
void check_routing(std::string target) {
  static const config::Listener listener{.upstream = 0,
                                         .routes = {{.path_prefix = "/a"}, {.path_prefix = "/a/b/c"}}};
  static const proxy::Router router(listener, {});
  const auto route = router.route("", target);
  if (!route) return;
  std::string again = target;
  require(router.route("", again).value_or(nullptr) == *route && again == target);
}

/// Answers each request with its own body, after checking that it makes exactly one HTTP/1.1 head.
class Echo final : public http::Http2Session::Host {
 public:
  http::Http2Session session{http::Http2Session::Role::kServer, *this, kLimits, 4};

 private:
  struct Call final : http::Http2Stream::Listener {
    Call(http::Http2Session& owner, int32_t id) : stream(owner, *this, id) {}

    void on_body(Bytes data) override {
      received += data.size();
      require(received <= length.value_or(UINT64_MAX));
      stream.send_body(data);
      stream.release_window();
    }
    void on_end(http::Headers& trailers) override {
      require(received == length.value_or(received));
      stream.send_end(trailers);
    }
    void on_refusal(const http::Refusal&) override { stream.reset(http::Http2Error::kProtocol); }
    void on_sent() override {}
    void on_closed(http::Http2Error) override {}

    http::Http2Stream stream;
    std::optional<uint64_t> length;
    uint64_t received = 0;
  };

  void on_request(int32_t id, http::Parsed<http::Request>&& request) override {
    Call& call = calls_.emplace_back(session, id);
    http::Response response;
    response.has_body = true;
    call.stream.send_response(response);
    if (!request) return;
    call.length = request->content_length;
    Buffer head;
    http::write_request(*request, head);
    require(http::HeadScanner().find_end(as_text(head.bytes()), kRereadLimits) == head.size());
    const auto reread = http::parse_request(as_text(head.bytes()), kRereadLimits);
    require(reread && reread->method == request->method && reread->target == request->target &&
            reread->authority == request->authority && reread->headers.size() == request->headers.size());
  }

  void write(Bytes) override {}
  bool congested() const override { return false; }
  size_t record_room(size_t) override { return 100; }
  void end_record() override {}
  void schedule_send() override {}

  std::list<Call> calls_;
};

}  // namespace

void http1_request(Bytes input) {
  check_stream<http::Request>(as_text(input));
  if (const auto request = http::parse_request(as_text(input), kLimits)) check_routing(request->target);
}

void http1_response(Bytes input) { check_stream<http::Response>(as_text(input)); }

void http2(Bytes input) {
  Echo echo;
  while (!input.empty()) {
    const Bytes piece = input.first(std::min<size_t>(input.size(), 61));
    input = input.subspan(piece.size());
    echo.session.receive(piece, Instant());
    echo.session.send();
  }
}

}  // namespace twostep::fuzz
