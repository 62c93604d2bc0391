#include "proxy/router.h"

#include <algorithm>
#include <array>

#include "proxy/path.h"

namespace twostep::proxy {
namespace {

constexpr std::string_view kAmbiguous = "the path could be read in more than one way";

std::string_view path_of(std::string_view target) { return target.substr(0, target.find('?')); }

}  // namespace

Router::Router(const config::Listener& listener) {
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
        return http::refuse(kAmbiguous);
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
      if (!path) return http::refuse(kAmbiguous);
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

const config::Route* Router::route(std::string_view server_name) const {
  const Node* node = by_host_.find(server_name);
  return node != nullptr ? node->route : any_host_.route;
}

}  // namespace twostep::proxy
