#include "request/routing/router.h"

#include <algorithm>

#include <fmt/format.h>

#include "http/percent_encoding.h"
#include "request/routing/path.h"

namespace twostep::request {
namespace {

std::string_view path_of(std::string_view target) { return target.substr(0, target.find('?')); }

tl::unexpected<Reply> refuse_ambiguous() { return tl::unexpected(Reply::error(400, kAmbiguousPath)); }

/// RFC 9110 §15.5.6
tl::unexpected<Reply> refuse_method(std::span<const RouteGroup* const> groups) {
  std::vector<std::string_view> allowed;
  for (const RouteGroup* group : groups) group->list_methods(allowed);
  Reply reply = Reply::error(405);
  reply.headers.add("Allow", fmt::format("{}", fmt::join(allowed, ", ")));
  return tl::unexpected(std::move(reply));
}

}  // namespace

/// Offers one request to the groups that match its path, the most specific first.
class Router::Search {
 public:
  enum class State : uint8_t { kOpen, kFound, kRefused, kAmbiguous };

  explicit Search(std::string_view method) : method_(method) {}

  /// `rest` is what follows the segments that led to `node`.
  void visit(const Node& node, std::string_view rest) {
    if (rest.find_first_not_of('/') == std::string_view::npos) {
      offer(rest.empty() ? node.exact : node.with_slash, rest);
    } else if (!node.children.empty()) {
      descend(node, rest);
    }
    offer(node.prefix, rest);
  }

  State state = State::kOpen;
  const config::Route* route = nullptr;
  size_t unmatched = 0;  // How much of the path follows that route's prefix.
  Groups passed;         // Those that take only other methods.

 private:
  void descend(const Node& node, std::string_view rest) {
    const std::string segment = http::percent_decode(take_segment(rest));
    if (const auto child = node.children.find(segment); child != node.children.end())
      return visit(*child->second, rest);
    // "/admin%2Fusers" and "/admin;x" are not under "/admin" to us, but are to some backends.
    const size_t boundary = find_hidden_boundary(segment);
    if (boundary == std::string::npos) return;
    if (boundary == 0 || node.children.contains(segment.substr(0, boundary))) state = State::kAmbiguous;
  }

  void offer(const RouteGroup& group, std::string_view rest) {
    if (state != State::kOpen || group.routes().empty()) return;
    route = group.route_for(method_);
    if (route != nullptr) {
      state = State::kFound;
      unmatched = rest.size();
      return;
    }
    passed.push_back(&group);
    if (group.is_guarded()) state = State::kRefused;
  }

  const std::string_view method_;
};

Router::Router(std::span<const config::Route> routes, const config::Route* fallback,
               std::span<const config::Upstream> upstreams, HasRules has_rules)
    : upstreams_(upstreams), has_rules_(std::move(has_rules)) {
  for (const config::Route& route : routes) {
    for (const std::string& host : route.host_patterns()) group_of(host, route).add(route, has_rules_(route));
    names_methods_ |= !route.methods.empty();
  }
  if (fallback != nullptr && std::ranges::none_of(routes, &config::Route::matches_everything))
    any_host_.prefix.add(*fallback, /*has_rules=*/false);
  if (std::ranges::any_of(routes, has_rules_)) index_readings(routes);
}

RouteGroup& Router::group_of(std::string_view host, const config::Route& route) {
  Node* node = host.empty() ? &any_host_ : &by_host_[host];
  std::string_view path = route.path_or_prefix();
  for (auto segment = take_segment(path); !segment.empty(); segment = take_segment(path)) {
    auto& child = node->children[http::percent_decode(segment)];
    if (!child) child = std::make_unique<Node>();
    node = child.get();
  }
  if (!route.is_exact()) return node->prefix;
  return route.path.ends_with('/') ? node->with_slash : node->exact;
}

void Router::index_readings(std::span<const config::Route> routes) {
  readings_ = std::make_unique<Readings>();
  std::unordered_set<std::string_view> above_rules;
  for (const config::Route& route : routes) {
    if (!has_rules_(route)) continue;
    std::string_view path = route.path_or_prefix();
    if (route.is_exact()) {
      above_rules.insert(path);
      readings_->slash_twins.insert(path.ends_with('/') ? route.path.substr(0, path.size() - 1)
                                                        : route.path + '/');
    }
    while (!path.empty()) {
      path = path.substr(0, path.rfind('/'));
      above_rules.insert(path);
    }
  }
  for (const config::Route& route : routes) {
    const std::string& path = route.path_or_prefix();
    readings_->longest_prefix = std::max(readings_->longest_prefix, path.size());
    readings_->prefixes_have_one_reading &= has_one_reading(path, SIZE_MAX);
    for (const std::string& host : route.host_patterns()) {
      HostReadings& readings = host.empty() ? readings_->any_host : readings_->by_host[host];
      if (const RouteGroup& group = group_of(host, route); group.routes().front() == &route)
        readings.tree.add(group);
      if (route.strips() && above_rules.contains(path)) readings.mounts.push_back(&route);
    }
  }
}

tl::expected<const config::Route*, Reply> Router::route(std::string_view host, std::string_view method,
                                                        std::string& target) const {
  // Some backends take "post" for POST, and others for a method of its own.
  if (names_methods_ && std::ranges::any_of(method, [](char c) { return c >= 'a' && c <= 'z'; }))
    return tl::unexpected(Reply::error(400, "the method is not in capitals"));

  Search search(method);
  bool resolved = target == "*";
  for (const Node* root : {by_host_.find_exact(host), by_host_.find_wildcard(host), &any_host_}) {
    if (root == nullptr || search.state != Search::State::kOpen) continue;
    if (root->tells_paths_apart() && !std::exchange(resolved, true)) {
      const auto path = resolve_dots(path_of(target));
      if (!path) return refuse_ambiguous();
      target.replace(0, path_of(target).size(), *path);
    }
    search.visit(*root, path_of(target));
  }
  if (search.state == Search::State::kAmbiguous) return refuse_ambiguous();
  if (search.state != Search::State::kFound) {
    if (search.passed.empty()) return tl::unexpected(Reply::error(404, "no route matches"));
    return refuse_method(search.passed);
  }
  if (search.route->strips()) {
    target.erase(0, path_of(target).size() - search.unmatched);
    if (!target.starts_with('/')) target.insert(target.begin(), '/');
  }
  return search.route;
}

bool Router::Readings::agree_on(std::string_view path) const {
  return prefixes_have_one_reading && has_one_reading(path, longest_prefix) &&
         (slash_twins.empty() || !slash_twins.contains(path));
}

bool Router::read(std::string_view host, std::string_view method, std::string_view mount,
                  std::string_view path, const ReadingTree::Filter& filter, Groups& found) const {
  for (const HostReadings* readings : readings_->of(host)) {
    if (readings == nullptr) continue;
    const auto coverage = readings->tree.search(method, mount, path, filter, found);
    if (coverage != ReadingTree::Coverage::kPartial) return coverage == ReadingTree::Coverage::kComplete;
  }
  return true;
}

bool Router::read_stripped(std::string_view host, std::string_view method, const config::Route& route,
                           std::string_view path, Groups& found) const {
  // The backend sees what it would from a route that passes paths on as they are,
  const auto leads_there = [&](const config::Route& other) {
    return !other.strips() && share_backend(route, other, upstreams_);
  };
  if (!read(host, method, "", path, leads_there, found)) return false;
  // or from one that strips another prefix.
  for (const HostReadings* readings : readings_->of(host)) {
    if (readings == nullptr) continue;
    for (const config::Route* mount : readings->mounts) {
      if (mount == &route || !share_backend(route, *mount, upstreams_)) continue;
      const auto is_below = [&](const config::Route& other) {
        return other.path == mount->path_prefix ||
               other.path_or_prefix().starts_with(mount->path_prefix + '/');
      };
      if (!read(host, method, mount->path_prefix, path, is_below, found)) return false;
    }
  }
  return true;
}

tl::expected<std::vector<Rival>, Reply> Router::rivals(std::string_view host, std::string_view method,
                                                       const config::Route& route,
                                                       std::string_view target) const {
  std::vector<Rival> rivals;
  if (!readings_ || target == "*") return rivals;
  const std::string_view path = path_of(target);
  if (!route.strips() && readings_->agree_on(path)) return rivals;  // Most requests are like this.

  const std::string_view mount = route.strips() ? route.path_prefix : std::string_view();
  Groups found;
  if (!read(host, method, mount, path, [](const config::Route&) { return true; }, found))
    return refuse_ambiguous();
  const size_t found_as_sent = found.size();
  if (route.strips() && !read_stripped(host, method, route, path, found)) return refuse_ambiguous();

  for (size_t i = 0; i < found.size(); ++i) {
    const RouteGroup& group = *found[i];
    const bool whole_backend = i >= found_as_sent && group.path().empty();
    if (!whole_backend && group.refuses(method)) return refuse_method({&found[i], 1});
    for (const config::Route* other : group.concerned_with(method)) {
      if (other == &route || !has_rules_(*other)) continue;
      using enum Rival::Kind;
      const Rival::Kind usual = share_backend(route, *other, upstreams_) ? kSameBackend : kOtherBackend;
      const Rival rival{other, whole_backend ? kWholeBackend : usual};
      // A route with several hosts can be found under more than one.
      if (std::ranges::count(rivals, rival) == 0) rivals.push_back(rival);
    }
  }
  return rivals;
}

const config::Route* Router::route(std::string_view server_name) const {
  const Node* node = by_host_.find(server_name);
  return (node != nullptr ? *node : any_host_).prefix.route_for({});
}

}  // namespace twostep::request
