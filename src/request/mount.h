#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "http/headers.h"

namespace twostep::request {

/// Where clients find an application that believes itself to be at the root of its own server.
struct Mount {
  /// Whether `mend` could change any of these fields.
  static bool concerns(const http::Headers& response);

  /// Makes Location, Content-Location, Refresh and each cookie's path lead to the mount. Whatever leads there
  /// already, or to another site, stays as it is.
  void mend(http::Headers& response) const;

  std::string origin;                    // Such as "https://example.test".
  std::string_view prefix;               // Percent-encoded, without a trailing slash. It may be empty.
  std::string_view stripped;             // The end of `prefix` that twostep removed, and no proxy in front.
  std::vector<std::string> authorities;  // Those that stand for the application in a URL.
  std::string_view affinity_cookie;      // The name of twostep's own, which is for the whole site.
};

/// An X-Forwarded-Prefix as `Mount::prefix` holds it. Nothing if it is anything but a short, plain path,
/// since a proxy may have passed on its client's.
std::optional<std::string_view> parse_prefix(std::string_view text);

}  // namespace twostep::request
