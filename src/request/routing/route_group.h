#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "config/config.h"

namespace twostep::request {

/// The routes of one host that have the same path or prefix, and so differ only in their methods.
class RouteGroup {
 public:
  using Routes = std::span<const config::Route* const>;

  void add(const config::Route& route, bool has_rules);

  /// The route that names `method`, or else the one that names none. Null if there is neither.
  const config::Route* route_for(std::string_view method) const {
    const Routes found = taking(method);
    return found.empty() ? nullptr : found.front();
  }

  /// Whether that method gets 405: it has no route here, and would escape a rule by taking a wider one.
  bool refuses(std::string_view method) const { return !guards_.empty() && taking(method).empty(); }

  /// The routes that have a say in a request: the one that takes it, or else those whose rules refuse it.
  Routes concerned_with(std::string_view method) const {
    const Routes found = taking(method);
    return found.empty() ? guards_ : found;
  }

  /// Adds the methods that are named here and not yet in `methods`.
  void list_methods(std::vector<std::string_view>& methods) const;

  Routes routes() const { return routes_; }
  bool is_guarded() const { return !guards_.empty(); }

  /// These two are for a group that has routes.
  bool is_exact() const { return routes_.front()->is_exact(); }
  const std::string& path() const { return routes_.front()->path_or_prefix(); }

 private:
  Routes taking(std::string_view method) const;

  std::vector<const config::Route*> routes_;  // The one without methods is last.
  std::vector<const config::Route*> guards_;  // Those of them that have rules.
};

}  // namespace twostep::request
