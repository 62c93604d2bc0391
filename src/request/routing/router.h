#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/host_map.h"
#include "config/config.h"
#include "http/message.h"
#include "request/routing/readings.h"
#include "request/routing/rival.h"

namespace twostep::request {

/// One listener's routes, found in time that does not grow with their number.
///
/// The most specific host is tried first: exact, then wildcard, then any. Within it the longest prefix wins.
class Router {
 public:
  /// `fallback`, which may be null, takes what no route matches. Only a route that `has_rules` can be a
  /// rival.
  Router(std::span<const config::Route> routes, const config::Route* fallback,
         std::span<const config::Upstream> upstreams, ReadingTree::Filter has_rules);

  /// The route for a request to the canonical `host`; null if there is none. `target` is rewritten as the
  /// backend must see it: without a stripped prefix, and without dot segments if any prefix was in question.
  /// A path that backends could read as belonging to another route is refused.
  http::Parsed<const config::Route*> route(std::string_view host, std::string& target) const;

  /// The rivals of a request that `route` forwards, given the `target` that the backend will get.
  http::Parsed<std::vector<Rival>> rivals(std::string_view host, const config::Route& route,
                                          std::string_view target) const;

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

  /// What `rivals` needs to know of one host's routes.
  struct HostReadings {
    ReadingTree tree;
    std::vector<const config::Route*> mounts;  // Those that strip a prefix, below which some route has rules.
  };

  struct Readings {
    HostMap<HostReadings> by_host;
    HostReadings any_host;
    size_t longest_prefix = 0;
    bool prefixes_have_one_reading = true;

    /// Most specific first. Some may be null.
    std::array<const HostReadings*, 3> of(std::string_view host) const {
      return {by_host.find_exact(host), by_host.find_wildcard(host), &any_host};
    }
  };

  void index_readings(std::span<const config::Route> routes);

  static http::Parsed<Match> match(const Node& root, std::string_view path);

  /// These add to `found`, and return false if the path is too complex to tell.
  bool read(std::string_view host, std::string_view mount, std::string_view path,
            const ReadingTree::Filter& filter, std::vector<const config::Route*>& found) const;
  bool read_stripped(std::string_view host, const config::Route& route, std::string_view path,
                     std::vector<const config::Route*>& found) const;

  HostMap<Node> by_host_;
  Node any_host_;
  std::unique_ptr<Readings> readings_;  // Null if no route has rules.
  std::span<const config::Upstream> upstreams_;
  ReadingTree::Filter has_rules_;
};

}  // namespace twostep::request
