#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "config/template.h"

namespace twostep::config {

/// A route's `auth`: the service that is asked about each request.
struct Auth {
  bool asks_same_as(const Auth& other) const { return upstream == other.upstream && path == other.path; }

  size_t upstream = 0;  // An index into `Config::upstreams`.
  std::string path;     // With any query.
  std::vector<std::string> copy_headers;
  std::optional<Template> sign_in;
};

}  // namespace twostep::config
