#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/host_map.h"
#include "config/config.h"
#include "request/reply.h"
#include "request/routing/readings.h"
#include "request/routing/rival.h"
#include "request/routing/route_group.h"

namespace twostep::request {

/// One listener's routes, found in time that does not grow with their number.
///
/// The most specific host is tried first: exact, then wildcard, then any. Within it an exact path wins, and
/// then the longest prefix.
class Router {
 public:
  using HasRules = std::function<bool(const config::Route&)>;

  /// `fallback`, which may be null, takes what no route matches. Only a route that `has_rules` can be a
  /// rival.
  Router(std::span<const config::Route> routes, const config::Route* fallback,
         std::span<const config::Upstream> upstreams, HasRules has_rules);

  /// The route for a request to the canonical `host`, or its refusal. `target` is rewritten as the backend
  /// must see it: without a stripped prefix, and without dot segments if any path was in question. A path
  /// that backends could read as belonging to another route is refused.
  tl::expected<const config::Route*, Reply> route(std::string_view host, std::string_view method,
                                                  std::string& target) const;

  /// The rivals of a request that `route` forwards, given the `target` that the backend will get. It is
  /// refused with 400 if they cannot be found, and with 405 if one of them is closed to its method.
  tl::expected<std::vector<Rival>, Reply> rivals(std::string_view host, std::string_view method,
                                                 const config::Route& route, std::string_view target) const;

  /// The route for a connection in tcp mode; null if there is none.
  const config::Route* route(std::string_view server_name) const;

 private:
  /// A tree of decoded path segments.
  struct Node {
    bool tells_paths_apart() const { return !children.empty() || !with_slash.routes().empty(); }

    RouteGroup prefix;
    RouteGroup exact;
    RouteGroup with_slash;  // Exact, with a trailing slash. The root's is for "/".
    StringMap<std::unique_ptr<Node>> children;
  };

  class Search;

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
    // Each guarded exact path, with its trailing slash added or removed.
    std::unordered_set<std::string, StringHash, std::equal_to<>> slash_twins;

    /// Most specific first. Some may be null.
    std::array<const HostReadings*, 3> of(std::string_view host) const {
      return {by_host.find_exact(host), by_host.find_wildcard(host), &any_host};
    }

    /// Whether all backends read `path` as the router does.
    bool agree_on(std::string_view path) const;
  };

  using Groups = std::vector<const RouteGroup*>;

  RouteGroup& group_of(std::string_view host, const config::Route& route);
  void index_readings(std::span<const config::Route> routes);

  /// These add to `found`, and return false if the path is too complex to tell.
  bool read(std::string_view host, std::string_view method, std::string_view mount, std::string_view path,
            const ReadingTree::Filter& filter, Groups& found) const;
  bool read_stripped(std::string_view host, std::string_view method, const config::Route& route,
                     std::string_view path, Groups& found) const;

  HostMap<Node> by_host_;
  Node any_host_;
  std::unique_ptr<Readings> readings_;  // Null if no route has rules.
  std::span<const config::Upstream> upstreams_;
  HasRules has_rules_;
  bool names_methods_ = false;
};

}  // namespace twostep::request
