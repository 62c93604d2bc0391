#include "server/status/web_server.h"

#include <algorithm>

#include <fmt/core.h>

#include "http/http1_fields.h"
#include "http/http1_head.h"
#include "http/http1_writer.h"
#include "http/syntax.h"
#include "net/date.h"
#include "net/stream.h"
#include "net/timer.h"

namespace twostep::server {
namespace {

// For a client to take an answer, and again for it to send a whole head.
constexpr auto kWebTimeout = std::chrono::seconds(75);

// The demo's proxy passes on heads of up to 64 KiB, and adds fields of its own.
constexpr http::Limits kWebLimits{.header_bytes = 80 << 10, .header_count = 1024};
constexpr size_t kMaxUnparsedBytes = 2 * kWebLimits.header_bytes;

// Small shares, because the same loop handles signals and health checks.
constexpr size_t kWebReadBytes = 4 << 10;
constexpr size_t kWebAcceptsPerTurn = 16;

// The pages are self-contained, and the browser is told to hold them to that.
constexpr std::string_view kContentPolicy =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:; "
    "connect-src 'self'";

/// Probes written by hand end lines with a bare LF, and send no Host or a socket's path for one. The parser
/// refuses these, but here no request is passed on or routed by its host, so the head is mended first.
std::string mend_head(std::string_view head) {
  const auto next_line = [&] { return http::take_line(head, http::Sender::kBackend); };
  std::string mended = fmt::format("{}\r\n", http::trim_blanks(next_line()));
  std::string_view host = "localhost";
  for (std::string_view line = next_line(); !line.empty(); line = next_line()) {
    constexpr std::string_view kHost = "host:";
    if (!starts_with_ignoring_case(line, kHost)) {
      mended.append(line).append("\r\n");
    } else if (const auto value = http::trim_blanks(line.substr(kHost.size())); http::is_authority(value)) {
      host = value;
    }
  }
  return mended.append("Host: ").append(host).append("\r\n\r\n");
}

http::Response head_of(const WebReply& reply) {
  http::Response response;
  response.status = reply.status;
  response.content_length = reply.body.size();
  response.headers.add("Content-Type", reply.content_type);
  response.headers.add("Cache-Control", "no-store");
  response.headers.add("Content-Security-Policy", kContentPolicy);
  response.headers.add("X-Content-Type-Options", "nosniff");
  if (reply.status == 405) response.headers.add("Allow", "GET, HEAD");
  response.headers.add("Date", net::http_date());
  return response;
}

}  // namespace

/// Answers requests in order. After its last answer it ends its output and waits for the client to close, so
/// that no reset overtakes the answer. `net::Closer` would read any amount of input meanwhile.
class WebServer::Connection final : public SetMember, public net::Retirable, net::Stream::Handler {
 public:
  Connection(WebServer& server, Descriptor socket)
      : server_(server), stream_(server.loop_, this), timer_(server.loop_, [this] { close(); }) {
    stream_.adopt(std::move(socket));
    note_progress();
  }

  Instant last_progress() const { return last_progress_; }

  void close() {
    timer_.stop();
    if (stream_.congested()) stream_.abort();  // The kernel drops the unread answers too.
    stream_.close();
    server_.loop_.retire(server_.connections_.remove(*this));
  }

 private:
  size_t input_room() override { return kWebReadBytes; }

  void on_input() override {
    if (stream_.input().size() > kMaxUnparsedBytes) return close();
    while (can_answer()) {
      const auto request = take_request();
      if (!request) break;
      answer(*request);
    }
    if (!stream_.input_ended()) return;
    stream_.flush();
    if (!stream_.congested()) close();
  }

  void on_drained() override {
    note_progress();
    stream_.resume_reading();
  }

  void on_failure(const net::Stream::Failure&) override { close(); }

  bool can_answer() const {
    return !stream_.congested() && !stream_.output_ended() && !stream_.write_failed();
  }

  /// Nothing until a whole head has come.
  std::optional<http::Parsed<http::Request>> take_request() {
    Buffer& input = stream_.input();
    // RFC 9112 §2.2
    input.consume(std::min(as_text(input.bytes()).find_first_not_of("\r\n"), input.size()));
    // 22 opens a TLS handshake, and no empty line will follow.
    if (!input.empty() && input.bytes().front() == 22) return http::refuse("this port does not speak TLS");
    const auto size = scanner_.find_end(as_text(input.bytes()), kWebLimits);
    if (!size) return tl::unexpected(size.error());
    if (*size == 0) return std::nullopt;
    const std::string head = mend_head(as_text(input.bytes().first(*size)));
    input.consume(*size);
    return http::parse_request(head, kWebLimits);
  }

  WebReply reply_to(const http::Parsed<http::Request>& request) const {
    if (!request) return {.status = 400, .body = fmt::format("{}\n", request.error().why)};
    if (request->method == "GET" || request->is_head()) return server_.handler_(*request);
    return {.status = 405, .body = "only GET and HEAD are allowed\n"};
  }

  void answer(const http::Parsed<http::Request>& request) {
    const WebReply reply = reply_to(request);
    // A body is never read, so nothing after it can be.
    bool keep_alive = request && request->keep_alive && !request->has_body && server_.acceptor_;
    Buffer head;
    http::write_response(head_of(reply), request ? request->version : http::Version::kHttp11, keep_alive,
                         head);
    // Some health checks match the status line as text.
    if (request && request->version == http::Version::kHttp10)
      std::ranges::copy(as_bytes("HTTP/1.0"), head.bytes().begin());
    stream_.write(head.bytes());
    if (!request || !request->is_head()) stream_.write(as_bytes(reply.body));
    if (!keep_alive) stream_.end_output();
    note_progress();
  }

  void note_progress() {
    last_progress_ = server_.loop_.now();
    timer_.start(kWebTimeout);
  }

  WebServer& server_;
  net::Stream stream_;
  net::Timer timer_;
  http::HeadScanner scanner_;
  Instant last_progress_;
};

WebServer::WebServer(net::Loop& loop, Handler handler) : loop_(loop), handler_(std::move(handler)) {}

WebServer::~WebServer() = default;

void WebServer::listen(net::ListeningSocket::Shared socket, size_t most_connections) {
  most_connections_ = most_connections;
  if (!socket) return acceptor_.reset();
  if (acceptor_ && acceptor_->socket() == socket) return;
  acceptor_.emplace(loop_, std::move(socket), kWebAcceptsPerTurn,
                    net::Acceptor::Callbacks{
                        .on_connection = [this](Descriptor client, auto) { accept(std::move(client)); },
                        .on_pause = [](int) {},  // The listeners report a shortage.
                    });
}

void WebServer::accept(Descriptor socket) {
  // Refusing the newcomer instead would let idle connections fail every health check.
  if (connections_.size() >= most_connections_) {
    std::ranges::min(connections_.list(), {}, &Connection::last_progress)->close();
  }
  connections_.add(std::make_unique<Connection>(*this, std::move(socket)));
}

}  // namespace twostep::server
