#include "compression/heads.h"

#include <algorithm>

#include "compression/entity_tag.h"
#include "compression/negotiation.h"
#include "http/syntax.h"

namespace twostep::compression {
namespace {

/// RFC 9111 §5.2.1.6 and §5.2.2.6
bool forbids_transforming(http::Field field) {
  return field.is("cache-control") && http::list_contains(field.value, "no-transform");
}

constexpr std::string_view kDigests[] = {"content-digest", "repr-digest", "digest", "content-md5"};

bool announces_digest(http::Field field) {
  return field.is("trailer") && std::ranges::any_of(kDigests, [field](std::string_view digest) {
           return http::list_contains(field.value, digest);
         });
}

}  // namespace

std::optional<Coding> coding_for(const http::Request& request, std::span<const Coding> offered) {
  for (const http::Field field : request.headers) {
    if (forbids_transforming(field)) return std::nullopt;
  }
  return choose_coding(request.headers.join("accept-encoding"), offered);
}

bool is_negotiable(const http::Response& response, std::span<const std::string> types, uint64_t min_size) {
  const bool stands_for_another = response.status == 206 || response.status == 304;
  if (!stands_for_another) {
    if (!response.may_have_body() || response.status == 205) return false;
    if (response.content_length && *response.content_length < std::max<uint64_t>(min_size, 1)) return false;
  }
  for (const http::Field field : response.headers) {
    if (field.is("content-encoding") || forbids_transforming(field) || is_digest(field) ||
        announces_digest(field))
      return false;
  }
  const auto type = response.headers.find("content-type");
  if (stands_for_another && (!type || starts_with_ignoring_case(*type, "multipart/byteranges"))) return true;
  return type && !http::is_message_stream(*type) && matches_type(*type, types);
}

void vary_by_encoding(http::Headers& headers) {
  const std::string vary = headers.join("vary");
  if (http::list_contains(vary, "accept-encoding") || http::list_contains(vary, "*")) return;
  headers.set("Vary", vary.empty() ? "Accept-Encoding" : vary + ", Accept-Encoding");
}

void describe_compressed(http::Response& response, Coding coding) {
  http::Headers& headers = response.headers;
  const auto tag = mark_tag(headers.find("etag").value_or(""), coding);
  headers.remove_if([](http::Field field) { return field.is("etag") || field.is("accept-ranges"); });
  if (tag) headers.add("ETag", *tag);
  if (response.status != 304) headers.add("Content-Encoding", name(coding));  // RFC 9110 §15.4.5
  response.content_length.reset();
}

bool is_digest(http::Field field) {
  return std::ranges::any_of(kDigests, [field](std::string_view digest) { return field.is(digest); });
}

}  // namespace twostep::compression
