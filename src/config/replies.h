#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "config/template.h"

// What twostep answers by itself.
namespace twostep::config {

/// A body that is known at load.
struct Page {
  std::shared_ptr<const std::string> bytes;  // Never null. All that name one file share it.
  std::string content_type;
  std::string path;  // Empty if it stands in the configuration.
};

/// A route's `respond`.
struct FixedResponse {
  uint16_t status = 200;
  std::vector<std::pair<std::string, std::string>> headers;
  std::optional<Page> page;
};

/// A route's `redirect`, when that is a map.
struct TemplatedRedirect {
  Template to;
  uint16_t status = 308;
};

/// By status.
using ErrorPages = std::map<uint16_t, Page>;

}  // namespace twostep::config
