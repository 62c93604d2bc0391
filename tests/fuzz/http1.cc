#include <algorithm>
#include <filesystem>
#include <type_traits>

#include "http/http1_writer.h"
#include "http/percent_encoding.h"
#include "http_limits.h"
#include "request/routing/path.h"
#include "request/routing/router.h"
#include "targets.h"

namespace twostep::fuzz {
namespace {

http::Parsed<size_t> find_end(http::HeadScanner& scanner, Bytes input, const http::Limits& limits,
                              http::Request*) {
  return scanner.find_end(as_text(input), limits);
}

http::Parsed<size_t> find_end(http::HeadScanner& scanner, Bytes input, const http::Limits& limits,
                              http::Response*) {
  return scanner.find_response_end(as_text(input), limits);
}

http::Parsed<http::Request> parse(std::string_view head, const http::Limits& limits, http::Request*) {
  auto request = http::parse_request(head, limits);
  if (request && request->authority.empty()) request->authority = "a";  // As the proxy does for HTTP/1.0.
  return request;
}

http::Parsed<http::Response> parse(std::string_view head, const http::Limits& limits, http::Response*) {
  return http::parse_response(head, false, limits);
}

http::Framing write(const http::Request& request, Buffer& out) { return http::write_request(request, out); }

http::Framing write(const http::Response& response, Buffer& out) {
  bool keep_alive = true;
  return http::write_response(response, http::Version::kHttp11, keep_alive, out);
}

// These judge the grammar apart from the parser, so that its tolerance cannot spread unseen.

/// Whether every line ends in CRLF, and holds no other control byte but the tab.
bool has_clean_lines(std::string_view text) {
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    if (text.substr(i).starts_with("\r\n")) {
      ++i;
    } else if ((byte < ' ' && byte != '\t') || byte == 0x7f) {
      return false;
    }
  }
  return true;
}

/// Whether each line before the empty one has a name and then, at once, its colon.
bool are_clean_fields(std::string_view lines) {
  if (!has_clean_lines(lines)) return false;
  for (; lines != "\r\n"; lines.remove_prefix(lines.find('\n') + 1)) {
    const size_t end = lines.find_first_of(": \t\r");
    if (end == 0 || lines[end] != ':') return false;
  }
  return true;
}

bool is_clean_head(std::string_view head) {
  const std::string_view first = head.substr(0, head.find('\n') + 1);
  const size_t space = first.find_first_of(" \t\r");
  return has_clean_lines(first) && space != 0 && first[space] == ' ' && first[space + 1] != ' ' &&
         are_clean_fields(head.substr(first.size()));
}

/// For a chunk's size line, the end of a chunk, or trailers.
bool is_clean_chunk_framing(std::string_view text, bool is_trailers) {
  if (is_trailers) return are_clean_fields(text);
  const size_t digits = text.find_first_not_of("0123456789abcdefABCDEF");
  return has_clean_lines(text) &&
         (text.substr(digits) == "\r\n" || (digits != 0 && text.find(';') != std::string_view::npos));
}

struct Rewritten {
  std::string messages;  // As we would write them, each with its body in one piece.
  std::string reuse;     // For each, whether its connection could take another.
  bool came_clean = true;

  bool operator==(const Rewritten&) const = default;
};

/// The whole messages in `wire`, when its bytes arrive `piece` at a time.
template <typename Message>
Rewritten rewrite(std::string_view wire, size_t piece, const http::Limits& limits) {
  constexpr Message* kKind = nullptr;
  Buffer input;
  const auto receive = [&] {
    input.append(wire.substr(0, piece));
    return !std::exchange(wire, wire.substr(std::min(piece, wire.size()))).empty();
  };
  for (Rewritten result;;) {
    http::HeadScanner scanner;
    http::Parsed<size_t> size = 0;
    while ((size = find_end(scanner, input.bytes(), limits, kKind)) == 0U && receive()) continue;
    if (size.value_or(0) == 0) return result;
    const std::string_view head = as_text(input.bytes().first(*size));
    const auto message = parse(head, limits, kKind);
    if (!message) return result;
    result.came_clean &= is_clean_head(head);
    input.consume(*size);

    std::string body;
    http::BodyDecoder decoder(*message);
    while (!decoder.done()) {
      const auto step = decoder.next(input.bytes(), limits);
      if (!step) return result;
      body += as_text(step->data);
      if (step->consumed != step->data.size()) {
        const bool clean =
            is_clean_chunk_framing(as_text(input.bytes().first(step->consumed)), decoder.done());
        require(clean || decoder.done() || decoder.was_odd());
        result.came_clean &= clean;
      }
      input.consume(step->consumed);
      if (step->consumed != 0 || receive()) continue;
      if (!decoder.ends_with_connection()) return result;
      break;
    }
    Buffer out;
    const bool chunked = write(*message, out) == http::Framing::kChunked;
    out.append(chunked && !body.empty() ? http::chunk_start(body.size()) + body + "\r\n" : body);
    if (chunked) http::write_last_chunk(decoder.trailers(), out);
    result.messages += as_text(out.bytes());
    result.reuse += message->keep_alive && !decoder.was_odd() ? 'y' : 'n';
  }
}

/// Messages do not depend on how the bytes were split, and what we write is clean and reads back unchanged.
/// A request must have come clean too.
template <typename Message>
void check_stream(std::string_view wire) {
  const Rewritten written = rewrite<Message>(wire, SIZE_MAX, kLimits);
  require(written.came_clean || std::is_same_v<Message, http::Response>);
  require(rewrite<Message>(wire, 1 + wire.size() % 7, kLimits) == written);
  const Rewritten again = rewrite<Message>(written.messages, SIZE_MAX, kRereadLimits);
  require(again.came_clean && again.messages == written.messages);
}

/// One of the ways in which a lenient backend reads a path.
std::string read_leniently(std::string_view target) {
  std::string path = to_lower(http::percent_decode(http::percent_decode(target.substr(0, target.find('?')))));
  std::ranges::replace(path, '\\', '/');
  return std::filesystem::path(path).lexically_normal().string() + "/";
}

/// The target that the backend gets belongs to the route that was chosen, and slips past no rule.
void check_routing(std::string target) {
  static const config::Route routes[] = {{.path_prefix = "/a", .upstream = 0},
                                         {.path_prefix = "/a/b/c", .upstream = 0, .max_body = 0},
                                         {.path = "/b/c", .methods = {"GET"}, .upstream = 0, .max_body = 0}};
  static const config::Route fallback{.upstream = 0};
  static const request::Router router(routes, &fallback, {},
                                      [](const config::Route& route) { return route.max_body.has_value(); });
  const auto route = router.route("", "GET", target);
  if (!route) return;
  std::string again = target;
  require(router.route("", "GET", again).value_or(nullptr) == *route && again == target);

  const auto rivals = router.rivals("", "GET", **route, target);
  const std::string reading = read_leniently(target);
  if (rivals && (reading.starts_with("/a/b/c/") || reading == "/b/c/"))
    require((*route)->max_body || !rivals->empty());
}

}  // namespace

void http1_request(Bytes input) {
  check_stream<http::Request>(as_text(input));
  if (const auto request = http::parse_request(as_text(input), kLimits)) check_routing(request->target);
}

void http1_response(Bytes input) { check_stream<http::Response>(as_text(input)); }

}  // namespace twostep::fuzz
