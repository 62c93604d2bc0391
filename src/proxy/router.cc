#include "proxy/router.h"

#include <algorithm>
#include <array>

#include "proxy/path.h"

namespace twostep::proxy {
namespace {

std::string_view path_of(std::string_view target) { return target.substr(0, target.find('?')); }

}  // namespace

Router::Router(const config::Listener& listener, std::span<const config::Upstream> upstreams)
    : upstreams_(upstreams) {
  if (listener.upstream) {
    fallback_ = std::make_unique<config::Route>();
    fallback_->upstream = listener.upstream;
    fallback_->timeouts = listener.timeouts;
    any_host_.route = fallback_.get();
  }
  for (const config::Route& route : listener.routes) {
    Node* node = route.host.empty() ? &any_host_ : &by_host_[route.host];
    std::string_view prefix = route.path_prefix;
    for (auto segment = take_segment(prefix); !segment.empty(); segment = take_segment(prefix)) {
      auto& child = node->children[percent_decode(segment)];
      if (!child) child = std::make_unique<Node>();
      node = child.get();
    }
    node->route = &route;
  }
  if (std::ranges::none_of(listener.routes, &config::Route::has_request_rules)) return;
  readings_ = std::make_unique<Readings>();
  for (const config::Route& route : listener.routes) {
    (route.host.empty() ? readings_->any_host : readings_->by_host[route.host]).add(route);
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
    if (found->route->strip_prefix && found->prefix_size != 0) {
      target.erase(0, found->prefix_size);
      if (!target.starts_with('/')) target.insert(target.begin(), '/');
    }
    return found->route;
  }
  return nullptr;
}

bool Router::read(std::string_view host, std::string_view path, const ReadingTree::Filter& filter,
                  std::vector<const config::Route*>& found) const {
  const auto& [by_host, any_host] = *readings_;
  for (const ReadingTree* tree : {by_host.find_exact(host), by_host.find_wildcard(host), &any_host}) {
    if (tree == nullptr) continue;
    const auto coverage = tree->search(path, filter, found);
    if (coverage != ReadingTree::Coverage::kPartial) return coverage == ReadingTree::Coverage::kComplete;
  }
  return true;
}

http::Parsed<std::vector<Rival>> Router::rivals(std::string_view host, const config::Route& route,
                                                std::string_view target) const {
  std::vector<Rival> rivals;
  if (!readings_ || target == "*") return rivals;
  const auto is_any = [](const config::Route&) { return true; };
  const auto shares_backend = [&](const config::Route& other) {
    return share_backend(route, other, upstreams_);
  };
  const std::string_view path = path_of(target);
  const bool strips = route.strip_prefix && !route.path_prefix.empty();

  std::vector<const config::Route*> found;
  // A stripped prefix is beyond misreading, however it was spelt.
  if (!read(host, strips ? route.path_prefix + std::string(path) : path, is_any, found)) {
    return http::refuse(kAmbiguousPath);
  }
  const size_t found_unstripped = found.size();
  // The backend sees what it would from a route that passes paths on as they are.
  const auto leads_there = [&](const config::Route& other) {
    return (!other.strip_prefix || other.path_prefix.empty()) && shares_backend(other);
  };
  if (strips && !read(host, path, leads_there, found)) return http::refuse(kAmbiguousPath);

  for (size_t i = 0; i < found.size(); ++i) {
    const config::Route& other = *found[i];
    if (&other == &route || !other.has_request_rules()) continue;
    if (i >= found_unstripped && other.path_prefix.empty()) {
      rivals.push_back({&other, Rival::Kind::kWholeBackend});
    } else {
      rivals.push_back(
          {&other, shares_backend(other) ? Rival::Kind::kSameBackend : Rival::Kind::kOtherBackend});
    }
  }
  return rivals;
}

const config::Route* Router::route(std::string_view server_name) const {
  const Node* node = by_host_.find(server_name);
  return node != nullptr ? node->route : any_host_.route;
}

}  // namespace twostep::proxy
