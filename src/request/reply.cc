#include "request/reply.h"

#include <fmt/core.h>

#include "request/context.h"

namespace twostep::request {
namespace {

const config::Page* page_of(const Reply& reply, const Context& context) {
  if (!reply.is_own_error) return reply.page;
  const config::ErrorPages& pages = context.frontend->listener().error_pages;
  const auto found = pages.find(reply.status);
  return found != pages.end() ? &found->second : nullptr;
}

}  // namespace

Reply Reply::error(uint16_t status, std::string_view why) {
  return {
      .status = status,
      .body = fmt::format("{} {}{}{}\n", status, http::reason_phrase(status), why.empty() ? "" : ": ", why),
      .is_own_error = true};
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

void Reply::write_to(http::ResponseHandler& handler, const Context& context) const {
  const config::Page* shown = page_of(*this, context);
  const std::string& content = shown != nullptr ? *shown->bytes : body;
  http::Response response;
  response.status = status;
  response.headers = headers;
  if (response.may_have_body()) response.content_length = content.size();
  const bool has_body = response.may_have_body() && !content.empty() && !context.request.is_head();
  response.has_body = has_body;
  if (!content.empty() && !headers.find("content-type")) {
    response.headers.add("Content-Type", shown != nullptr ? shown->content_type
                                                          : std::string_view("text/plain; charset=utf-8"));
  }
  if (retry_after.count() != 0) response.headers.add("Retry-After", std::to_string(retry_after.count()));
  response.headers.set("X-Request-Id", context.record.id);
  handler.write_head(response);
  // The context keeps the configuration, and with it the page.
  if (has_body && shown != nullptr) return handler.end_with(as_bytes(content));
  if (has_body) handler.write_body(as_bytes(content));
  http::Headers no_trailers;
  handler.write_end(no_trailers);
}

}  // namespace twostep::request
