#include "server/status/web_server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>

namespace twostep::server {
namespace {

constexpr int kTimeoutSeconds = 75;
constexpr ev_ssize_t kMaxRequestBytes = 80 << 10;  // The demo's proxy passes on heads of up to 64 KiB.
constexpr size_t kMaxUnparsedBytes = 2 * kMaxRequestBytes;
constexpr auto kResumeInterval = std::chrono::seconds(1);

// The pages are self-contained, and the browser is told to hold them to that.
constexpr const char* kContentPolicy =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:; "
    "connect-src 'self'";

std::string_view view(const char* text) { return text == nullptr ? "" : text; }

/// evhttp leaves some bodies unread, a HEAD's among them, and would parse those as the next request.
bool declares_body(const WebRequest& request) {
  return !request.header("Content-Length").empty() || !request.header("Transfer-Encoding").empty();
}

/// evhttp's limits miss a chunk's size line, and whatever arrives while it writes, so this ends a connection
/// whose input piles up. At a high-water mark libevent would spin instead.
bufferevent* new_bounded_connection(event_base* base, void*) {
  const auto on_input = [](evbuffer* input, const evbuffer_cb_info*, void* connection) {
    if (evbuffer_get_length(input) <= kMaxUnparsedBytes) return;
    bufferevent_trigger_event(static_cast<bufferevent*>(connection), BEV_EVENT_READING | BEV_EVENT_ERROR,
                              BEV_TRIG_DEFER_CALLBACKS);
  };
  bufferevent* connection = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
  if (connection != nullptr) evbuffer_add_cb(bufferevent_get_input(connection), on_input, connection);
  return connection;
}

}  // namespace

std::string_view WebRequest::path() const {
  return view(evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request_)));
}

std::string_view WebRequest::header(const char* name) const {
  return view(evhttp_find_header(evhttp_request_get_input_headers(request_), name));
}

WebServer::WebServer(net::Loop& loop, Handler handler)
    : loop_(loop),
      handler_(std::move(handler)),
      http_(evhttp_new(loop.base())),
      resume_(loop, [this] { resume_accepting(); }) {
  evhttp_set_timeout(http_, kTimeoutSeconds);
  evhttp_set_max_headers_size(http_, kMaxRequestBytes);
  evhttp_set_max_body_size(http_, kMaxRequestBytes);
  evhttp_set_bevcb(http_, new_bounded_connection, nullptr);
  evhttp_set_gencb(
      http_, [](evhttp_request* request, void* self) { static_cast<WebServer*>(self)->answer(request); },
      this);
}

WebServer::~WebServer() { evhttp_free(http_); }

void WebServer::listen(net::ListeningSocket::Shared socket) {
  if (socket == socket_) return;
  if (bound_ != nullptr) evhttp_del_accept_socket(http_, std::exchange(bound_, nullptr));
  resume_.stop();
  socket_ = std::move(socket);
  if (!socket_) return;

  evconnlistener* listener =
      evconnlistener_new(loop_.base(), nullptr, nullptr, LEV_OPT_CLOSE_ON_EXEC, /*backlog=*/0, socket_->fd());
  bound_ = evhttp_bind_listener(http_, listener);
  // Out of descriptors, libevent would spin. Its error callback cannot reach this object, so the timer that
  // undoes the pause runs all the time.
  evconnlistener_set_error_cb(listener,
                              [](evconnlistener* failed, void*) { evconnlistener_disable(failed); });
  resume_.start(kResumeInterval);
}

void WebServer::resume_accepting() {
  evconnlistener_enable(evhttp_bound_socket_get_listener(bound_));
  resume_.start(kResumeInterval);
}

void WebServer::answer(evhttp_request* request) {
  const evhttp_cmd_type method = evhttp_request_get_command(request);
  const WebReply reply = method == EVHTTP_REQ_GET || method == EVHTTP_REQ_HEAD
                             ? handler_(WebRequest(request))
                             : WebReply{.status = HTTP_BADMETHOD, .body = "only GET and HEAD are allowed\n"};

  evkeyvalq* headers = evhttp_request_get_output_headers(request);
  evhttp_add_header(headers, "Content-Type", std::string(reply.content_type).c_str());
  evhttp_add_header(headers, "Content-Length", std::to_string(reply.body.size()).c_str());
  evhttp_add_header(headers, "Cache-Control", "no-store");
  evhttp_add_header(headers, "Content-Security-Policy", kContentPolicy);
  evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
  if (reply.status == HTTP_BADMETHOD) evhttp_add_header(headers, "Allow", "GET, HEAD");
  if (!socket_ || declares_body(WebRequest(request))) evhttp_add_header(headers, "Connection", "close");
  if (method != EVHTTP_REQ_HEAD) {
    evbuffer_add(evhttp_request_get_output_buffer(request), reply.body.data(), reply.body.size());
  }
  evhttp_send_reply(request, reply.status, nullptr, nullptr);
}

}  // namespace twostep::server
