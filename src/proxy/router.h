#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/host_map.h"
#include "config/config.h"
#include "http/message.h"

namespace twostep::proxy {

/// One listener's routes, found in time that does not grow with their number.
///
/// The most specific host is tried first: exact, then wildcard, then any. Within it the longest prefix wins.
class Router {
 public:
  explicit Router(const config::Listener& listener);

  /// The route for a request to the canonical `host`; null if there is none. `target` is rewritten as the
  /// backend must see it: without a stripped prefix, and without dot segments if any prefix was in question.
  /// A path that backends could read as belonging to another route is refused.
  http::Parsed<const config::Route*> route(std::string_view host, std::string& target) const;

  /// The route for a connection in tcp mode.
  const config::Route* route(std::string_view server_name) const;

 private:
  /// A tree of decoded path segments.
  struct Node {
    const config::Route* route = nullptr;
    StringMap<std::unique_ptr<Node>> children;
  };

  struct Match {
    const config::Route* route = nullptr;
    size_t prefix_size = 0;
  };

  static http::Parsed<Match> match(const Node& root, std::string_view path);

  HostMap<Node> by_host_;
  Node any_host_;
  std::unique_ptr<config::Route> fallback_;  // The listener's own upstream, as a route.
};

}  // namespace twostep::proxy
