#include "request/routing/route_group.h"

#include <algorithm>

namespace twostep::request {

void RouteGroup::add(const config::Route& route, bool has_rules) {
  routes_.insert(std::ranges::find_if(routes_, [](const auto* other) { return other->methods.empty(); }),
                 &route);
  if (has_rules) guards_.push_back(&route);
}

RouteGroup::Routes RouteGroup::taking(std::string_view method) const {
  for (const config::Route* const& route : routes_) {
    if (route->takes(method)) return {&route, 1};
  }
  return {};
}

void RouteGroup::list_methods(std::vector<std::string_view>& methods) const {
  const auto list = [&](std::string_view method) {
    if (std::ranges::count(methods, method) == 0) methods.push_back(method);
  };
  for (const config::Route* route : routes_) {
    for (const std::string& method : route->methods) {
      list(method);
      if (method == "GET") list("HEAD");
    }
  }
}

}  // namespace twostep::request
