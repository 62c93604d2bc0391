#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/text.h"

namespace twostep {

/// A host name as it is compared: in lower case, without a trailing dot.
inline std::string canonical_host(std::string_view host) {
  if (host.ends_with('.')) host.remove_suffix(1);
  return to_lower(host);
}

/// Whether one of `patterns` is the canonical `host`, or a wildcard for exactly its first label (RFC 9525
/// §6.3).
inline bool any_stands_for(std::span<const std::string> patterns, std::string_view host) {
  const size_t dot = host.find('.');
  const std::string_view parent = dot == 0 || dot == std::string_view::npos ? "" : host.substr(dot);
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    return pattern == host || (pattern.starts_with("*.") && pattern.substr(1) == parent);
  });
}

/// Lets a map keyed by strings be searched by a view.
struct StringHash {
  using is_transparent = void;
  size_t operator()(std::string_view text) const { return std::hash<std::string_view>{}(text); }
};

template <typename T>
using StringMap = std::unordered_map<std::string, T, StringHash, std::equal_to<>>;

/// Values by host name or by wildcard. As in certificates, "*.example.test" stands for exactly one label.
template <typename T>
class HostMap {
 public:
  T& operator[](std::string_view pattern) {
    return pattern.starts_with("*.") ? by_parent_[canonical_host(pattern.substr(2))]
                                     : by_name_[canonical_host(pattern)];
  }

  /// These take a canonical host.
  const T* find_exact(std::string_view host) const { return find_in(by_name_, host); }
  const T* find_wildcard(std::string_view host) const {
    const size_t dot = host.find('.');
    return dot == 0 || dot == std::string_view::npos ? nullptr : find_in(by_parent_, host.substr(dot + 1));
  }
  const T* find(std::string_view host) const {
    const T* exact = find_exact(host);
    return exact != nullptr ? exact : find_wildcard(host);
  }

 private:
  static const T* find_in(const StringMap<T>& map, std::string_view key) {
    const auto found = map.find(key);
    return found == map.end() ? nullptr : &found->second;
  }

  StringMap<T> by_name_;
  StringMap<T> by_parent_;
};

}  // namespace twostep
