#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "request/routing/route_group.h"

namespace twostep::request {

/// One host's routes, indexed to find every one that some backend could read a path as matching.
///
/// Backends variously ignore case, decode more than once, split at a backslash, drop ";parameters", trim dots
/// and spaces, merge slashes, ignore a trailing one, and take "//name" for a host. Stacks combine these, so
/// the search allows any mixture, as a nondeterministic automaton would, instead of trying a list of normal
/// forms.
class ReadingTree {
 public:
  enum class Coverage : uint8_t {
    kComplete,    // Every reading is under one of the routes found.
    kPartial,     // Some reading is under none of this tree's routes.
    kTooComplex,  // The search was given up.
  };

  using Filter = std::function<bool(const config::Route&)>;

  void add(const RouteGroup& group);

  /// Appends to `found` the groups that a reading of `path` could reach, and in which a route that passes
  /// `filter` has a say in `method`. `mount` is a prefix that stood before the path, and that the backend
  /// does not see.
  Coverage search(std::string_view method, std::string_view mount, std::string_view path,
                  const Filter& filter, std::vector<const RouteGroup*>& found) const;

 private:
  struct Node {
    const Node* parent = nullptr;
    size_t depth = 0;
    std::vector<const RouteGroup*> groups;  // Exact or not, whose paths fold to the same.
    std::unordered_map<std::wstring, std::unique_ptr<Node>> children;  // By folded segment.
  };

  class Walk;

  std::unique_ptr<Node> root_ = std::make_unique<Node>();  // Children point to it, and the tree may move.
};

}  // namespace twostep::request
