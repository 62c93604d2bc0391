#pragma once

#include <deque>

#include "config/reader.h"

namespace twostep::config {

/// A listener's `route_defaults`. It works on YAML, so that every key of a route can be a default with no
/// code of its own.
class RouteDefaults {
 public:
  /// These say which requests a route takes, and who answers them.
  static const std::initializer_list<std::string_view> kRefusedKeys;

  explicit RouteDefaults(const Value& value);

  /// Call it before any of the route's keys is read.
  void apply_to(Section& route);

 private:
  /// The route's own header rules, after those defaults whose names they do not mention.
  Value merge_header_rules(const Value& own, const Value& inherited);

  std::vector<Value> keys_;
  std::deque<YamlNode> merged_;
};

}  // namespace twostep::config
