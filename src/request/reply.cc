#include "request/reply.h"

#include <fmt/core.h>

#include "request/context.h"

namespace twostep::request {

Reply Reply::error(uint16_t status, std::string_view why) {
  return {
      .status = status,
      .body = fmt::format("{} {}{}{}\n", status, http::reason_phrase(status), why.empty() ? "" : ": ", why)};
}

Reply Reply::refuse(const http::Refusal& refusal) {
  Reply reply = error(refusal.status, refusal.why);
  reply.limit = refusal.limit;
  return reply;
}

Reply Reply::overload() {
  Reply reply = error(503, "there is no room for this request now");
  reply.retry_after = std::chrono::seconds(1);
  return reply;
}

Reply Reply::redirect(std::string_view location, uint16_t status) {
  Reply reply{.status = status};
  reply.headers.add("Location", location);
  return reply;
}

void Reply::write_to(http::ResponseSink& sink, const Context& context) const {
  http::Response response;
  response.status = status;
  response.headers = headers;
  if (response.may_have_body()) response.content_length = body.size();
  const bool has_body = response.may_have_body() && !body.empty() && !context.request.is_head();
  response.has_body = has_body;
  if (!body.empty() && !headers.find("content-type"))
    response.headers.add("Content-Type", "text/plain; charset=utf-8");
  if (retry_after.count() != 0) response.headers.add("Retry-After", std::to_string(retry_after.count()));
  response.headers.set("X-Request-Id", context.record.id);
  sink.write_head(response);
  if (has_body) sink.write_body(as_bytes(body));
  http::Headers no_trailers;
  sink.write_end(no_trailers);
}

}  // namespace twostep::request
