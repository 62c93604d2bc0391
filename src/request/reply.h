#pragma once

#include <string>

#include "http/message.h"

namespace twostep::proxy {

/// A response that twostep makes itself.
struct Reply {
  uint16_t status = 200;
  std::string body;      // Plain text.
  std::string location;  // For a redirect.

  /// A status, with a line that says why. Nothing from the request is echoed.
  static Reply error(uint16_t status, std::string_view why = {});
  static Reply redirect(std::string location);

  http::Response head() const;
};

}  // namespace twostep::proxy
