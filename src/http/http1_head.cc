#include "http/http1_head.h"

#include <algorithm>

#include "http/http1_fields.h"
#include "http/http1_framing.h"
#include "http/syntax.h"

namespace twostep::http {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr size_t kMostConnectionOptions = 32;
constexpr size_t kLongestPadding = 32;  // Before a status line.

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

/// How many blanks and line ends `text` starts with, such as those that a backend put after its last body.
size_t padding_size(std::string_view text) {
  size_t size = 0;
  while (size < std::min(text.size(), kLongestPadding)) {
    if (text.substr(size).starts_with("\r\n")) {
      size += 2;
    } else if (text[size] == '\n' || is_blank(text[size])) {
      ++size;
    } else {
      break;
    }
  }
  return size;
}

/// Takes a word and the blanks after it off `line`. Clears `keep_alive` if they are more than one space.
std::string_view take_status_word(std::string_view& line, bool& keep_alive) {
  const auto gap = std::ranges::find_if(line, is_blank);
  const auto next = std::find_if_not(gap, line.end(), is_blank);
  if (gap != next && std::string_view(gap, next) != " ") keep_alive = false;
  const std::string_view word(line.begin(), gap);
  line = {next, line.end()};
  return word;
}

/// §4
Parsed<void> read_status_line(std::string_view line, Response& response) {
  constexpr std::string_view kMalformed = "the status line is malformed";
  std::string_view rest = line;
  const auto version = parse_version(take_status_word(rest, response.keep_alive));
  if (!version) return refuse_line(version.error().why, line);
  const std::string_view code = take_status_word(rest, response.keep_alive);
  const uint64_t status = code.size() == 3 ? parse_length(code).value_or(0) : 0;
  if (status < 100) return refuse_line(kMalformed, line);
  response.version = *version;
  response.status = static_cast<uint16_t>(status);
  if (is_field_value(rest)) {
    response.reason = trim_blanks(rest);
  } else if (auto reason = repair_value(rest)) {
    response.reason = std::move(*reason);
    response.keep_alive = false;
  } else {
    return refuse_line(kMalformed, line);
  }
  return {};
}

/// RFC 9110 §7.6.1: acts on the Connection field, and drops the fields that it names.
Parsed<void> read_connection(const Headers& hop_by_hop, Message& message) {
  const std::string joined = hop_by_hop.join("connection");
  bool close = false;
  bool keep_alive = message.version == Version::kHttp11;
  size_t count = 0;
  for (std::string_view options = joined; !options.empty();) {
    if (++count > kMostConnectionOptions) {
      return refuse_field("Connection has too many options", {"Connection", joined});
    }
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
  message.keep_alive &= keep_alive && !close;
  return {};
}

/// Reads what follows the first line into `message`, and returns the hop-by-hop fields.
Parsed<Headers> read_rest(std::string_view text, Sender sender, const Limits& limits, Message& message) {
  Fields fields;
  if (auto read = read_fields(text, sender, limits, fields); !read) return tl::unexpected(read.error());
  message.headers = std::move(fields.end_to_end);
  if (auto read = read_framing(fields.hop_by_hop, sender, message); !read)
    return tl::unexpected(read.error());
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
    if (!starts_with_ignoring_case(target, scheme)) continue;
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

Parsed<size_t> HeadScanner::find_response_end(std::string_view input, const Limits& limits) {
  const size_t padding = padding_size(input);
  std::string_view head = input.substr(padding);
  if (head == "\r") return 0;
  if (!std::string_view("HTTP/").starts_with(head.substr(0, 5))) {
    return refuse_line("answered with something other than HTTP/1.x",
                       head.substr(0, head.find_first_of("\r\n", 1)));
  }
  return find_end(head, limits).map([padding](size_t size) { return size == 0 ? 0 : padding + size; });
}

Parsed<Request> parse_request(std::string_view head, const Limits& limits) {
  Request request;
  std::string_view line = take_line(head, Sender::kClient);
  if (line.ends_with('\n')) return refuse("lines must end in CRLF");
  request.method = take_word(line);
  const std::string_view target = take_word(line);
  const auto version = parse_version(line);
  if (!version) return tl::unexpected(version.error());
  if (!is_token(request.method)) return refuse("the method is malformed");
  if (request.method == "CONNECT") return refuse("CONNECT is not supported", 501);
  request.version = *version;

  const auto hop_by_hop = read_rest(head, Sender::kClient, limits, request);
  if (!hop_by_hop) return tl::unexpected(hop_by_hop.error());
  if (auto read = read_target(target, *hop_by_hop, request); !read) return tl::unexpected(read.error());
  request.accepts_trailers = list_contains(hop_by_hop->join("te"), "trailers");
  return request;
}

Parsed<Response> parse_response(std::string_view head, bool answers_head, const Limits& limits) {
  Response response;
  const size_t padding = padding_size(head);
  head.remove_prefix(padding);
  response.keep_alive = padding == 0;
  if (auto read = read_status_line(take_line(head, Sender::kBackend), response); !read) {
    return tl::unexpected(read.error());
  }

  const auto hop_by_hop = read_rest(head, Sender::kBackend, limits, response);
  if (!hop_by_hop) return tl::unexpected(hop_by_hop.error());
  if (answers_head || !response.may_have_body()) {
    // A body after all would be read as the next response.
    if (response.status == 204 && response.has_body) response.keep_alive = false;
    response.has_body = false;
  } else if (!response.has_body && !response.content_length) {
    response.has_body = response.ends_with_connection = true;
    response.keep_alive = false;
  }
  return response;
}

Parsed<Headers> parse_trailers(std::string_view lines, Sender sender, const Limits& limits) {
  Fields fields;
  if (auto read = read_fields(lines, sender, limits, fields); !read) {
    return tl::unexpected(read.error());
  }
  return std::move(fields.end_to_end);
}

}  // namespace twostep::http
