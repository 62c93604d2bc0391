#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "net/listener.h"
#include "net/timer.h"

struct evhttp;
struct evhttp_bound_socket;
struct evhttp_request;

namespace twostep::server {

inline constexpr std::string_view kPlainText = "text/plain; charset=utf-8";
inline constexpr std::string_view kHtml = "text/html; charset=utf-8";

/// A GET or HEAD request.
class WebRequest {
 public:
  explicit WebRequest(evhttp_request* request) : request_(request) {}

  /// Without the query.
  std::string_view path() const;

  /// Empty when absent.
  std::string_view header(const char* name) const;

 private:
  evhttp_request* request_;
};

struct WebReply {
  int status = 200;
  std::string_view content_type = kPlainText;
  std::string body;
};

/// Plain HTTP for twostep's own small pages: the metrics address and the demo's backend.
class WebServer {
 public:
  using Handler = std::function<WebReply(const WebRequest&)>;

  WebServer(net::Loop& loop, Handler handler);
  ~WebServer();

  /// Accepts on `socket` instead of the last one. With null, each open connection gets one more answer.
  void listen(net::ListeningSocket::Shared socket);

 private:
  void answer(evhttp_request* request);
  void resume_accepting();

  net::Loop& loop_;
  Handler handler_;
  evhttp* http_;
  net::ListeningSocket::Shared socket_;
  evhttp_bound_socket* bound_ = nullptr;
  net::Timer resume_;
};

}  // namespace twostep::server
