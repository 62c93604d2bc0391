#include "request/routing/router.h"

#include <algorithm>
#include <unordered_set>

#include "request/routing/path.h"

namespace twostep::request {
namespace {

std::string_view path_of(std::string_view target) { return target.substr(0, target.find('?')); }

}  // namespace

Router::Router(std::span<const config::Route> routes, const config::Route* fallback,
               std::span<const config::Upstream> upstreams, ReadingTree::Filter has_rules)
    : any_host_{.route = fallback}, upstreams_(upstreams), has_rules_(std::move(has_rules)) {
  for (const config::Route& route : routes) {
    Node* node = route.host.empty() ? &any_host_ : &by_host_[route.host];
    std::string_view prefix = route.path_prefix;
    for (auto segment = take_segment(prefix); !segment.empty(); segment = take_segment(prefix)) {
      auto& child = node->children[percent_decode(segment)];
      if (!child) child = std::make_unique<Node>();
      node = child.get();
    }
    node->route = &route;
  }
  if (std::ranges::any_of(routes, has_rules_)) index_readings(routes);
}

void Router::index_readings(std::span<const config::Route> routes) {
  std::unordered_set<std::string_view> above_rules;
  for (const config::Route& route : routes) {
    for (std::string_view prefix = route.path_prefix; has_rules_(route) && !prefix.empty();) {
      prefix = prefix.substr(0, prefix.rfind('/'));
      above_rules.insert(prefix);
    }
  }
  readings_ = std::make_unique<Readings>();
  for (const config::Route& route : routes) {
    HostReadings& readings = route.host.empty() ? readings_->any_host : readings_->by_host[route.host];
    readings.tree.add(route);
    readings_->longest_prefix = std::max(readings_->longest_prefix, route.path_prefix.size());
    readings_->prefixes_have_one_reading &= has_one_reading(route.path_prefix, SIZE_MAX);
    if (route.strips() && above_rules.contains(route.path_prefix)) readings.mounts.push_back(&route);
  }
}

http::Parsed<Router::Match> Router::match(const Node& root, std::string_view path) {
  Match longest{root.route};
  std::string_view rest = path;
  for (const Node* node = &root; !node->children.empty();) {
    const std::string segment = percent_decode(take_segment(rest));
    const auto child = node->children.find(segment);
    if (child == node->children.end()) {
      // "/admin%2Fusers" and "/admin;x" are not under "/admin" to us, but are to some backends.
      const size_t boundary = find_hidden_boundary(segment);
      if (boundary == std::string::npos) break;
      if (boundary == 0 || node->children.contains(segment.substr(0, boundary)))
        return http::refuse(kAmbiguousPath);
      break;
    }
    node = child->second.get();
    if (node->route != nullptr) longest = {node->route, path.size() - rest.size()};
  }
  return longest;
}

http::Parsed<const config::Route*> Router::route(std::string_view host, std::string& target) const {
  bool resolved = target == "*";
  for (const Node* root : {by_host_.find_exact(host), by_host_.find_wildcard(host), &any_host_}) {
    if (root == nullptr) continue;
    if (!root->children.empty() && !std::exchange(resolved, true)) {
      const auto path = resolve_dots(path_of(target));
      if (!path) return http::refuse(kAmbiguousPath);
      target.replace(0, path_of(target).size(), *path);
    }
    const auto found = match(*root, path_of(target));
    if (!found) return tl::unexpected(found.error());
    if (found->route == nullptr) continue;
    if (found->route->strips()) {
      target.erase(0, found->prefix_size);
      if (!target.starts_with('/')) target.insert(target.begin(), '/');
    }
    return found->route;
  }
  return nullptr;
}

bool Router::read(std::string_view host, std::string_view mount, std::string_view path,
                  const ReadingTree::Filter& filter, std::vector<const config::Route*>& found) const {
  for (const HostReadings* readings : readings_->of(host)) {
    if (readings == nullptr) continue;
    const auto coverage = readings->tree.search(mount, path, filter, found);
    if (coverage != ReadingTree::Coverage::kPartial) return coverage == ReadingTree::Coverage::kComplete;
  }
  return true;
}

bool Router::read_stripped(std::string_view host, const config::Route& route, std::string_view path,
                           std::vector<const config::Route*>& found) const {
  // The backend sees what it would from a route that passes paths on as they are,
  const auto leads_there = [&](const config::Route& other) {
    return !other.strips() && share_backend(route, other, upstreams_);
  };
  if (!read(host, "", path, leads_there, found)) return false;
  // or from one that strips another prefix.
  for (const HostReadings* readings : readings_->of(host)) {
    if (readings == nullptr) continue;
    for (const config::Route* mount : readings->mounts) {
      if (mount == &route || !share_backend(route, *mount, upstreams_)) continue;
      const auto is_below = [&](const config::Route& other) {
        return other.path_prefix.starts_with(mount->path_prefix + '/');
      };
      if (!read(host, mount->path_prefix, path, is_below, found)) return false;
    }
  }
  return true;
}

http::Parsed<std::vector<Rival>> Router::rivals(std::string_view host, const config::Route& route,
                                                std::string_view target) const {
  std::vector<Rival> rivals;
  if (!readings_ || target == "*") return rivals;
  const std::string_view path = path_of(target);
  // Most requests are like this, and then all backends read them as the router did.
  if (!route.strips() && readings_->prefixes_have_one_reading &&
      has_one_reading(path, readings_->longest_prefix)) {
    return rivals;
  }
  const std::string_view mount = route.strips() ? route.path_prefix : std::string_view();
  std::vector<const config::Route*> found;
  if (!read(host, mount, path, [](const config::Route&) { return true; }, found))
    return http::refuse(kAmbiguousPath);
  const size_t found_as_sent = found.size();
  if (route.strips() && !read_stripped(host, route, path, found)) return http::refuse(kAmbiguousPath);

  for (size_t i = 0; i < found.size(); ++i) {
    const config::Route& other = *found[i];
    if (&other == &route || !has_rules_(other)) continue;
    using enum Rival::Kind;
    if (i >= found_as_sent && other.path_prefix.empty()) {
      rivals.push_back({&other, kWholeBackend});
    } else {
      rivals.push_back({&other, share_backend(route, other, upstreams_) ? kSameBackend : kOtherBackend});
    }
  }
  return rivals;
}

const config::Route* Router::route(std::string_view server_name) const {
  const Node* node = by_host_.find(server_name);
  return node != nullptr ? node->route : any_host_.route;
}

}  // namespace twostep::request
