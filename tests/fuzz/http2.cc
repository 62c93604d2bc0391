#include <algorithm>
#include <list>

#include "http/http1_fields.h"
#include "http/http1_writer.h"
#include "http/http2_stream.h"
#include "http_limits.h"
#include "targets.h"

namespace twostep::fuzz {
namespace {

size_t count_fields(const http::Headers& headers) {
  size_t count = 0;
  for (auto field = headers.begin(); field != headers.end(); ++field) ++count;
  return count;
}

/// Each field is trimmed, and makes one HTTP/1.1 line that needs no forgiving.
void require_clean(const http::Headers& headers) {
  for (const http::Field field : headers) {
    http::Fields reread;
    require(http::read_fields(field.line(), http::Sender::kClient, kRereadLimits, reread) &&
            count_fields(reread.end_to_end) == 1 && reread.end_to_end.find(field.name) == field.value);
  }
}

class SilentHost : public http::Http2Session::Host {
 protected:
  ~SilentHost() = default;

 private:
  void write(Bytes) final {}
  bool congested() const final { return false; }
  size_t record_room(size_t) final { return 100; }
  void end_record() final {}
  void schedule_send() final {}
};

/// Answers each request with its own body, after checking that it makes exactly one HTTP/1.1 head.
class Echo final : public SilentHost {
 public:
  http::Http2Session session{http::Http2Session::Role::kServer, *this, kLimits, 4};

 private:
  struct Call final : http::Http2Stream::Handler {
    Call(http::Http2Session& owner, int32_t id) : stream(owner, *this, id) {}

    void on_body(Bytes data) override {
      received += data.size();
      require(received <= length.value_or(UINT64_MAX));
      stream.send_body(data);
      stream.release_window();
    }
    void on_end(http::Headers& trailers) override {
      require(received == length.value_or(received));
      require_clean(trailers);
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
    response.status = request && request->method == "PUT" ? 413 : 200;
    response.has_body = true;
    call.stream.send_response(response);
    if (!request) return;
    require_clean(request->headers);
    call.length = request->content_length;
    Buffer head;
    http::write_request(*request, head);
    require(http::HeadScanner().find_end(as_text(head.bytes()), kRereadLimits) == head.size());
    const auto reread = http::parse_request(as_text(head.bytes()), kRereadLimits);
    require(reread && reread->method == request->method && reread->target == request->target &&
            reread->authority == request->authority &&
            count_fields(reread->headers) == count_fields(request->headers));
  }

  void on_malformed_request(int32_t id) override { calls_.emplace_back(session, id); }

  std::list<Call> calls_;
};

/// Sends one request, and checks whatever it is given of a backend's response.
class Requester final : public SilentHost, http::Http2Stream::Handler {
 public:
  Requester() {
    http::Request request;
    request.method = "GET";
    request.target = "/";
    request.authority = "a";
    require(stream_.send_request(request, "http"));
    session.send();
  }

  http::Http2Session session{http::Http2Session::Role::kClient, *this, kLimits, 4};

 private:
  void on_response(http::Response& response) override { require_clean(response.headers); }
  void on_body(Bytes) override { stream_.release_window(); }
  void on_end(http::Headers& trailers) override { require_clean(trailers); }
  void on_refusal(const http::Refusal&) override { stream_.reset(http::Http2Error::kCancel); }
  void on_sent() override {}
  void on_closed(http::Http2Error) override {}

  http::Http2Stream stream_{session, *this};
};

void deliver(Bytes input, http::Http2Session& session) {
  while (!input.empty()) {
    const Bytes piece = input.first(std::min<size_t>(input.size(), 61));
    input = input.subspan(piece.size());
    session.receive(piece, Instant());
    session.send();
  }
}

}  // namespace

void http2(Bytes input) {
  Echo echo;
  deliver(input, echo.session);
  Requester requester;
  deliver(input, requester.session);
}

}  // namespace twostep::fuzz
