#include "http/http1_head.h"

#include <algorithm>

#include "http/syntax.h"

namespace twostep::http {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr size_t kMostConnectionOptions = 32;

/// Lines from a client must end in CRLF. Backends are forgiven a bare LF, which scripts do send.
enum class LineEnds : uint8_t { kStrict, kLenient };

/// Takes a line off `text`. A bare LF that is not forgiven stays on the line, where no grammar accepts it.
std::string_view take_line(std::string_view& text, LineEnds ends) {
  std::string_view line = text.substr(0, text.find('\n') + 1);
  text.remove_prefix(line.size());
  if (line.ends_with("\r\n")) {
    line.remove_suffix(2);
  } else if (ends == LineEnds::kLenient && !line.empty()) {
    line.remove_suffix(1);
  }
  return line;
}

std::string_view take_word(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find(' '));
  line.remove_prefix(std::min(word.size() + 1, line.size()));
  return word;
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

Parsed<Version> parse_version(std::string_view text) {
  if (text.size() != 8 || !text.starts_with("HTTP/") || !is_digit(text[5]) || text[6] != '.' ||
      !is_digit(text[7])) {
    return refuse("the first line is malformed");
  }
  if (text[5] != '1') return refuse("this HTTP version is not supported", 505);
  return text[7] == '0' ? Version::kHttp10 : Version::kHttp11;
}

/// A head's fields, sorted into those that are passed on and those that speak to us.
struct Fields {
  Headers end_to_end;
  Headers hop_by_hop;
};

Parsed<void> read_fields(std::string_view text, LineEnds ends, const Limits& limits, Fields& fields) {
  for (size_t count = 0;; ++count) {
    const std::string_view line = take_line(text, ends);
    if (line.empty()) return {};
    if (count == limits.header_count) return tl::unexpected(kTooManyFields);
    // A folded line or a space before the colon makes the name no token (§5.1, §5.2).
    const size_t colon = line.find(':');
    if (colon == kNowhere) return refuse("a header line is malformed");
    const Field field{line.substr(0, colon), trim_blanks(line.substr(colon + 1))};
    if (!is_token(field.name) || !is_field_value(field.value)) return refuse("a header line is malformed");
    (is_hop_by_hop(field) ? fields.hop_by_hop : fields.end_to_end).add(field);
  }
}

/// §6.3. Sets `content_length`, and returns whether the body is chunked.
Parsed<bool> read_framing(const Headers& hop_by_hop, Message& message) {
  for (const Field field : hop_by_hop) {
    if (!field.is("content-length")) continue;
    const auto length = parse_length(field.value);
    if (!length) return refuse("Content-Length is malformed");
    if (message.content_length.value_or(*length) != *length) return refuse("Content-Length values conflict");
    message.content_length = length;
  }
  if (!hop_by_hop.find("transfer-encoding")) return false;
  if (message.content_length) return refuse("both Content-Length and Transfer-Encoding are present");
  if (message.version == Version::kHttp10) return refuse("HTTP/1.0 has no Transfer-Encoding");

  const std::string codings = hop_by_hop.join("transfer-encoding", ",");
  const size_t last_comma = codings.rfind(',');
  if (!equals_ignoring_case(trim_blanks(std::string_view(codings).substr(last_comma + 1)), "chunked")) {
    return refuse("the last transfer coding is not chunked");
  }
  if (last_comma == kNowhere) return true;
  if (list_contains(std::string_view(codings).substr(0, last_comma), "chunked")) {
    return refuse("the body is chunked twice");
  }
  return refuse("only the chunked transfer coding is supported", 501);
}

/// RFC 9110 §7.6.1: acts on the Connection field, and drops the fields that it names.
Parsed<void> read_connection(const Headers& hop_by_hop, Message& message) {
  const std::string joined = hop_by_hop.join("connection");
  bool close = false;
  bool keep_alive = message.version == Version::kHttp11;
  size_t count = 0;
  for (std::string_view options = joined; !options.empty();) {
    if (++count > kMostConnectionOptions) return refuse("Connection has too many options");
    const Field option{.name = take_element(options)};
    if (option.is("close")) {
      close = true;
    } else if (option.is("keep-alive")) {
      keep_alive = true;
    } else if (option.is("upgrade")) {
      if (message.version == Version::kHttp11) message.upgrade = hop_by_hop.join("upgrade");
    } else {
      message.headers.remove(option.name);
    }
  }
  message.keep_alive = keep_alive && !close;
  return {};
}

/// Reads what follows the first line into `message`, and returns the hop-by-hop fields.
Parsed<Headers> read_rest(std::string_view text, LineEnds ends, const Limits& limits, Message& message) {
  Fields fields;
  if (auto read = read_fields(text, ends, limits, fields); !read) return tl::unexpected(read.error());
  message.headers = std::move(fields.end_to_end);
  const auto chunked = read_framing(fields.hop_by_hop, message);
  if (!chunked) return tl::unexpected(chunked.error());
  message.has_body = *chunked || message.content_length.value_or(0) != 0;
  if (auto read = read_connection(fields.hop_by_hop, message); !read) return tl::unexpected(read.error());
  return std::move(fields.hop_by_hop);
}

/// §3.2. In the absolute form, the target's authority overrides the Host field.
Parsed<void> read_target(std::string_view target, const Headers& hop_by_hop, Request& request) {
  for (const Field field : hop_by_hop) {
    if (!field.is("host")) continue;
    if (!request.authority.empty() || !is_authority(field.value))
      return refuse("Host is malformed or repeated");
    request.authority = field.value;
  }
  if (request.authority.empty() && request.version == Version::kHttp11) return refuse("Host is missing");

  for (const std::string_view scheme : {"https://", "http://"}) {
    if (!equals_ignoring_case(target.substr(0, scheme.size()), scheme)) continue;
    target.remove_prefix(scheme.size());
    request.authority = target.substr(0, target.find_first_of("/?"));
    if (!is_authority(request.authority)) return refuse("the target's host is malformed");
    target.remove_prefix(request.authority.size());
    if (!target.starts_with('/')) request.target = target.empty() && request.method == "OPTIONS" ? "*" : "/";
    break;
  }
  request.target += target;
  if (!is_target(request.method, request.target)) return refuse("the request target is malformed");
  return {};
}

}  // namespace

Parsed<size_t> HeadScanner::find_end(std::string_view input, const Limits& limits) {
  const std::string_view allowed = input.substr(0, limits.header_bytes);
  for (size_t end = allowed.find('\n', scanned_); end != kNowhere; end = allowed.find('\n', end + 1)) {
    std::string_view before = allowed.substr(0, end);
    if (before.ends_with('\r')) before.remove_suffix(1);
    if (before.empty() || before.ends_with('\n')) {
      scanned_ = 0;
      return end + 1;
    }
  }
  scanned_ = static_cast<uint32_t>(allowed.size());
  if (allowed.size() < limits.header_bytes) return 0;
  if (allowed.find('\n') != kNowhere) return tl::unexpected(kHeadTooLarge);
  return tl::unexpected(Refusal{414, "the first line is too long", kHeadTooLarge.limit});
}

Parsed<Request> parse_request(std::string_view head, const Limits& limits) {
  Request request;
  std::string_view line = take_line(head, LineEnds::kStrict);
  if (line.ends_with('\n')) return refuse("lines must end in CRLF");
  request.method = take_word(line);
  const std::string_view target = take_word(line);
  const auto version = parse_version(line);
  if (!version) return tl::unexpected(version.error());
  if (!is_token(request.method)) return refuse("the method is malformed");
  if (request.method == "CONNECT") return refuse("CONNECT is not supported", 501);
  request.version = *version;

  const auto hop_by_hop = read_rest(head, LineEnds::kStrict, limits, request);
  if (!hop_by_hop) return tl::unexpected(hop_by_hop.error());
  if (auto read = read_target(target, *hop_by_hop, request); !read) return tl::unexpected(read.error());
  request.accepts_trailers = list_contains(hop_by_hop->join("te"), "trailers");
  return request;
}

Parsed<Response> parse_response(std::string_view head, bool answers_head, const Limits& limits) {
  Response response;
  std::string_view line = take_line(head, LineEnds::kLenient);
  const auto version = parse_version(take_word(line));
  if (!version) return tl::unexpected(version.error());
  const std::string_view code = take_word(line);
  const uint64_t status = code.size() == 3 ? parse_length(code).value_or(0) : 0;
  if (status < 100 || !is_field_value(line)) return refuse("the status line is malformed");
  response.version = *version;
  response.status = static_cast<uint16_t>(status);
  response.reason = line;

  const auto hop_by_hop = read_rest(head, LineEnds::kLenient, limits, response);
  if (!hop_by_hop) return tl::unexpected(hop_by_hop.error());
  if (answers_head || !response.may_have_body()) {
    // A body after all would be read as the next response.
    if (status == 204 && response.has_body) response.keep_alive = false;
    response.has_body = false;
  } else if (!response.has_body && !response.content_length) {
    response.has_body = response.ends_with_connection = true;
    response.keep_alive = false;
  }
  return response;
}

Parsed<Headers> parse_trailers(std::string_view lines, const Limits& limits) {
  Fields fields;
  if (auto read = read_fields(lines, LineEnds::kStrict, limits, fields); !read) {
    return tl::unexpected(read.error());
  }
  return std::move(fields.end_to_end);
}

}  // namespace twostep::http
