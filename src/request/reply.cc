#include "request/reply.h"

#include <fmt/core.h>

namespace twostep::proxy {

Reply Reply::error(uint16_t status, std::string_view why) {
  return {status,
          fmt::format("{} {}{}{}\n", status, http::reason_phrase(status), why.empty() ? "" : ": ", why)};
}

Reply Reply::redirect(std::string location) { return {.status = 308, .location = std::move(location)}; }

http::Response Reply::head() const {
  http::Response response;
  response.status = status;
  response.content_length = body.size();
  response.has_body = !body.empty();
  if (response.has_body) response.headers.add("Content-Type", "text/plain; charset=utf-8");
  if (!location.empty()) response.headers.add("Location", location);
  return response;
}

}  // namespace twostep::proxy
