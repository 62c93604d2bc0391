#include "request/steps/compression.h"

#include "compression/entity_tag.h"
#include "compression/heads.h"
#include "request/context.h"
#include "request/steps/compressing_filter.h"

namespace twostep::request {
namespace {

void unmark_condition(http::Headers& headers, std::string_view name,
                      std::span<const compression::Coding> codings) {
  if (const auto tags = compression::unmark_tags(headers.join(name), codings)) headers.set(name, *tags);
}

}  // namespace

Verdict Compression::on_request(Context& context, Continuation&) const {
  http::Request& request = context.request;
  http::Headers& headers = request.headers;
  unmark_condition(headers, "If-Match", compression::kCodings);
  if (request.method != "GET" && !request.is_head()) {
    unmark_condition(headers, "If-None-Match", compression::kCodings);
  } else if (headers.find("if-none-match")) {
    // A cache may list its copies in other codings, which a 304 must not select for this client.
    if (const auto coding = compression::coding_for(request, settings_.encodings))
      unmark_condition(headers, "If-None-Match", {&*coding, 1});
  }
  // The backend's ranges cannot complete a compressed copy (RFC 9110 §13.1.5).
  if (compression::unmark_tags(headers.join("if-range"), compression::kCodings)) {
    headers.remove("if-range");
    headers.remove("range");
  }
  return Continue{};
}

std::unique_ptr<ResponseFilter> Compression::filter_response(Context& context,
                                                             http::ResponseSink& next) const {
  return std::make_unique<CompressingFilter>(settings_, context, next);
}

}  // namespace twostep::request
