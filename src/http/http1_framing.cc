#include "http/http1_framing.h"

#include "http/syntax.h"

namespace twostep::http {
namespace {

/// The length in a value such as "5, 5" (RFC 9110 §8.6).
std::optional<uint64_t> parse_repeated_length(std::string_view list) {
  const auto length = parse_length(take_element(list));
  while (!list.empty()) {
    if (parse_length(take_element(list)) != length) return std::nullopt;
  }
  return length;
}

Parsed<void> read_length(const Headers& hop_by_hop, Sender sender, Message& message) {
  for (const Field field : hop_by_hop) {
    if (!field.is("content-length")) continue;
    auto length = parse_length(field.value);
    if (sender == Sender::kBackend && (!length || message.content_length)) {
      length = parse_repeated_length(field.value);
      message.keep_alive = false;
    }
    if (!length) return refuse_field("Content-Length is malformed", field);
    if (message.content_length.value_or(*length) != *length) {
      return refuse_field("Content-Length values conflict", field);
    }
    message.content_length = length;
  }
  return {};
}

/// `codings` from the first that changes the body. An `identity` after "chunked" stays, and is refused: by
/// §6.3 such a body ends with the connection, yet many parsers would read chunks.
std::string_view skip_identity(std::string_view codings) {
  for (std::string_view rest = codings; !rest.empty(); codings = rest) {
    const std::string_view coding = take_element(rest);
    if (!coding.empty() && !equals_ignoring_case(coding, "identity")) break;
  }
  return codings;
}

/// Returns whether the body is chunked.
Parsed<bool> read_codings(const Headers& hop_by_hop, Sender sender, Message& message) {
  if (!hop_by_hop.find("transfer-encoding")) return false;
  const std::string joined = hop_by_hop.join("transfer-encoding");
  const Field field{"Transfer-Encoding", joined};
  std::string_view codings = joined;
  if (sender == Sender::kBackend && !equals_ignoring_case(codings, "chunked")) {
    message.keep_alive = false;
    codings = skip_identity(codings);
    if (codings.empty()) return false;
  }
  if (message.content_length)
    return refuse_field("both Content-Length and Transfer-Encoding are present", field);
  if (message.version == Version::kHttp10) return refuse_field("HTTP/1.0 has no Transfer-Encoding", field);

  const size_t last_comma = codings.rfind(',');
  if (!equals_ignoring_case(trim_blanks(codings.substr(last_comma + 1)), "chunked")) {
    return refuse_field("the last transfer coding is not chunked", field);
  }
  if (last_comma == std::string_view::npos) return true;
  if (list_contains(codings.substr(0, last_comma), "chunked")) {
    return refuse_field("the body is chunked twice", field);
  }
  return refuse_field("only the chunked transfer coding is supported", field, 501);
}

}  // namespace

Parsed<void> read_framing(const Headers& hop_by_hop, Sender sender, Message& message) {
  if (auto read = read_length(hop_by_hop, sender, message); !read) return read;
  const auto chunked = read_codings(hop_by_hop, sender, message);
  if (!chunked) return tl::unexpected(chunked.error());
  message.has_body = *chunked || message.content_length.value_or(0) != 0;
  return {};
}

}  // namespace twostep::http
