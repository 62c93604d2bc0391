#pragma once

#include <chrono>
#include <string>

#include "config/replies.h"
#include "http/response_sink.h"

namespace twostep::request {

struct Context;

/// A response that twostep makes itself.
struct Reply {
  uint16_t status = 200;
  http::Headers headers;               // End-to-end fields.
  std::string body;                    // Plain text, unless `headers` has a Content-Type.
  const config::Page* page = nullptr;  // In place of `body`.
  bool is_own_error = false;           // One of the listener's `error_pages` may replace its body.
  std::string_view limit;              // The one that the request exceeded, if any.
  std::chrono::seconds retry_after{};  // Zero for no such field.

  /// A status, with a line that says why. Nothing from the request is echoed.
  static Reply error(uint16_t status, std::string_view why = {});
  static Reply refuse(const http::Refusal& refusal);
  static Reply overload();
  static Reply redirect(std::string_view location, uint16_t status = 308);

  void write_to(http::ResponseHandler& handler, const Context& context) const;
};

}  // namespace twostep::request
