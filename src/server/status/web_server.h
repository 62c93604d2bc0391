#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/owned_set.h"
#include "http/message.h"
#include "net/listener.h"

namespace twostep::server {

inline constexpr std::string_view kPlainText = "text/plain; charset=utf-8";
inline constexpr std::string_view kHtml = "text/html; charset=utf-8";

struct WebReply {
  uint16_t status = 200;
  std::string_view content_type = kPlainText;
  std::string body;
};

/// Plain HTTP for twostep's own small pages: the metrics address and the demo's backend.
class WebServer {
 public:
  /// Sees only GET and HEAD requests.
  using Handler = std::function<WebReply(const http::Request&)>;

  static constexpr size_t kMostConnections = 1024;

  WebServer(net::Loop& loop, Handler handler);
  ~WebServer();

  /// Accepts on `socket` instead of the last one. With null, each open connection gets one more answer.
  void listen(net::ListeningSocket::Shared socket, size_t most_connections = kMostConnections);

 private:
  class Connection;

  void accept(Descriptor socket);

  net::Loop& loop_;
  Handler handler_;
  size_t most_connections_ = kMostConnections;
  OwnedSet<Connection> connections_;
  std::optional<net::Acceptor> acceptor_;
};

}  // namespace twostep::server
