#include <random>

#include <gtest/gtest.h>

#include "http/http1_body.h"
#include "http/http1_head.h"
#include "http/http1_writer.h"
#include "http/syntax.h"

namespace twostep::http {
namespace {

constexpr Limits kLimits{.header_bytes = 1024, .header_count = 8};

Parsed<Request> post_with(const std::string& fields) {
  return parse_request("POST / HTTP/1.1\r\nHost: a\r\n" + fields + "\r\n\r\n", kLimits);
}

template <typename T>
int refusal_status(const Parsed<T>& parsed) {
  return parsed ? 0 : parsed.error().status;
}

std::string rewritten(const Request& request) {
  Buffer out;
  write_request(request, out);
  return std::string(as_text(out.bytes()));
}

/// Decodes a chunked body that arrives in pieces of at most `piece` bytes.
Parsed<std::string> decode(std::string_view wire, size_t piece, Headers* trailers = nullptr) {
  BodyDecoder decoder(*post_with("Transfer-Encoding: chunked"));
  Buffer input;
  std::string body;
  while (!decoder.done()) {
    const auto step = decoder.next(input.bytes(), kLimits);
    if (!step) return tl::unexpected(step.error());
    body += as_text(step->data);
    input.consume(step->consumed);
    if (step->consumed != 0) continue;
    if (wire.empty()) return refuse("unfinished", 0);
    input.append(wire.substr(0, piece));
    wire.remove_prefix(std::min(piece, wire.size()));
  }
  if (trailers != nullptr) *trailers = decoder.trailers();
  return body;
}

TEST(Http1Request, IsWrittenAnewWithoutConnectionFields) {
  const auto request =
      post_with("content-length: 007\r\nConnection: X-Hop, close\r\nx-hop: 1\r\nX-Kept:\t a b ");
  ASSERT_TRUE(request);
  EXPECT_FALSE(request->keep_alive);
  EXPECT_EQ(rewritten(*request), "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 7\r\nX-Kept: a b\r\n\r\n");
}

TEST(Http1Request, ConnectionCannotRemoveFraming) {
  const auto request = post_with("Content-Length: 3\r\nConnection: content-length, host");
  EXPECT_EQ(rewritten(*request), "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 3\r\n\r\n");
}

TEST(Http1Request, AbsoluteFormOverridesHost) {
  const auto request = parse_request("GET HTTPS://b:1?q HTTP/1.1\r\nHost: a\r\n\r\n", kLimits);
  EXPECT_EQ(rewritten(*request), "GET /?q HTTP/1.1\r\nHost: b:1\r\n\r\n");
}

TEST(Http1Request, AmbiguousFramingIsRefused) {
  for (const char* fields : {
           "Content-Length: 1\r\nContent-Length: 2",
           "Content-Length: 1, 1",
           "Content-Length: +1",
           "Content-Length: 0x1",
           "Content-Length:",
           "Content-Length: 9223372036854775808",
           "Content-Length : 1",
           "Transfer-Encoding: chunked\r\nContent-Length: 1",
           "Transfer-Encoding: gzip\r\nContent-Length: 1",
           "Transfer-Encoding: chunked x",
           "Transfer-Encoding: chunked, identity",
           "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
           "Transfer-Encoding:",
           "Transfer-Encoding: identity",
           "Transfer-Encoding: identity\r\nContent-Length: 1",
           "X : a",
           "X: a\r\n b",
           "X: a\1",
           "Transfer-Encoding:\r\n chunked",
           "X: a\nContent-Length: 1",
           "X: a\rContent-Length: 1",
           "Host: b",
       }) {
    EXPECT_EQ(refusal_status(post_with(fields)), 400) << fields;
  }
  EXPECT_EQ(refusal_status(post_with("Transfer-Encoding: gzip, chunked")), 501);
}

TEST(Http1Request, MalformedFirstLinesAreRefused) {
  for (const std::string line :
       {"GET  / HTTP/1.1", "GET / HTTP/1.1 ", "GET /", "G@T / HTTP/1.1", "GET x HTTP/1.1", "GET * HTTP/1.1",
        "GET /#f HTTP/1.1", "GET http://u@a/ HTTP/1.1", " GET / HTTP/1.1"}) {
    EXPECT_EQ(refusal_status(parse_request(line + "\r\nHost: a\r\n\r\n", kLimits)), 400) << line;
  }
  EXPECT_EQ(refusal_status(parse_request("GET / HTTP/2.0\r\n\r\n", kLimits)), 505);
}

TEST(Http1Head, LimitsAreExact) {
  const std::string start = "GET / HTTP/1.0\r\nX: ";
  const auto head_of = [&](size_t size) {
    return start + std::string(size - start.size() - 4, 'x') + "\r\n\r\n";
  };
  EXPECT_EQ(HeadScanner().find_end(head_of(1024) + "next", kLimits), 1024U);
  EXPECT_EQ(refusal_status(HeadScanner().find_end(head_of(1025), kLimits)), 431);
  EXPECT_EQ(refusal_status(HeadScanner().find_end(std::string(1024, 'G'), kLimits)), 414);
  EXPECT_TRUE(post_with("1:\r\n2:\r\n3:\r\n4:\r\n5:\r\n6:\r\n7:"));
  EXPECT_EQ(refusal_status(post_with("1:\r\n2:\r\n3:\r\n4:\r\n5:\r\n6:\r\n7:\r\n8:")), 431);
}

TEST(Http1Response, ForgivesWhatSimpleBackendsSend) {
  for (const char* head :
       {"HTTP/1.1 200\r\nContent-Length: 2\r\n\r\n", "HTTP/1.1 200 OK\nContent-Length: 2\n\n"}) {
    const auto response = parse_response(head, false, kLimits);
    ASSERT_TRUE(response) << head;
    EXPECT_EQ(response->status, 200);
    EXPECT_EQ(response->content_length, 2U);
  }
}

TEST(Http1Response, OnlyOddFramingEndsTheConnection) {
  const auto keeps_alive = [](const std::string& start) {
    return parse_response(start + "\r\nContent-Length: 2\r\n\r\n", false, kLimits).value().keep_alive;
  };
  for (const char* start : {"HTTP/1.1 200 ", "HTTP/1.1 200 Two  Words ", "HTTP/1.1 200 OK\r\nX : \1\r\n y"}) {
    EXPECT_TRUE(keeps_alive(start)) << start;
  }
  for (const char* start : {"\nHTTP/1.1 200 OK", "HTTP/1.1  200 OK", "HTTP/1.1 200 OK\r\nContent-Length: 2,2",
                            "HTTP/1.0  200 OK\r\nConnection: keep-alive"}) {
    EXPECT_FALSE(keeps_alive(start)) << start;
  }
}

TEST(Http1Response, ARefusalKeepsItsLineAfterTheInputHasGone) {
  const auto response =
      parse_response(std::string("HTTP/1.1 200 OK\r\nContent-Length: x\r\n\r\n"), false, kLimits);
  EXPECT_EQ(response.error().describe(), "Content-Length is malformed: Content-Length: x");
}

TEST(Http1Response, HasABodyOnlyWhereOneIsAllowed) {
  EXPECT_FALSE(parse_response("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", true, kLimits)->has_body);
  EXPECT_FALSE(parse_response("HTTP/1.1 304 \r\nContent-Length: 5\r\n\r\n", false, kLimits)->has_body);
  const auto unframed = parse_response("HTTP/1.1 200 OK\r\n\r\n", false, kLimits);
  EXPECT_TRUE(unframed->ends_with_connection);
  EXPECT_FALSE(unframed->keep_alive);
}

TEST(Http1Response, OfUnknownLengthClosesAnHttp10Connection) {
  const auto response =
      parse_response("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", false, kLimits);
  Buffer out;
  bool keep_alive = true;
  EXPECT_EQ(write_response(*response, Version::kHttp10, keep_alive, out), Framing::kUntilClose);
  EXPECT_EQ(as_text(out.bytes()), "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n");
}

TEST(Chunks, DecodeAlikeHoweverTheyAreSplit) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::string body;
    std::string wire;
    for (size_t chunks = random() % 5; chunks > 0; --chunks) {
      std::string data(1 + random() % 40, ' ');
      for (char& c : data) c = "\r\n0a;"[random() % 5];
      body += data;
      wire += chunk_start(data.size()) + data + "\r\n";
    }
    Headers trailers;
    EXPECT_EQ(decode(wire + "0;a=\"\\\"\"\r\nSum: 1\r\nHost: x\r\n\r\n", 1 + random() % 9, &trailers), body);
    size_t fields = 0;
    for ([[maybe_unused]] const Field field : trailers) ++fields;
    EXPECT_EQ(fields, 1U);
    EXPECT_EQ(trailers.find("sum"), "1");
  }
}

TEST(Chunks, ThatParsersCouldReadDifferentlyAreRefused) {
  for (const std::string start :
       {"1;a=\"\n\"\r\nx\r\n", "1;a=\"\r\nx\r\n", "1\nx\r\n", "1\r\nxy\r\n", "1\r\nx\n", "0x1\r\nx\r\n",
        "-1\r\n", " 1\r\nx\r\n", "1 \r\nx\r\n", "10000000000000001\r\nx\r\n"}) {
    EXPECT_EQ(refusal_status(decode(start + "0\r\n\r\n", 3)), 400) << start;
  }
  EXPECT_EQ(refusal_status(decode("0\r\n\n", 3)), 400);
  EXPECT_EQ(refusal_status(decode("1;" + std::string(5000, 'a'), 100)), 400);
}

TEST(FieldSyntax, EveryByteIsJudgedAlikeWhereverItStands) {
  for (const char filler : {' ', '~', '\x80', '\xff'}) {
    for (int byte = 0; byte < 256; ++byte) {
      for (size_t position = 0; position < 19; ++position) {
        std::string value(19, filler);
        value[position] = static_cast<char>(byte);
        ASSERT_EQ(is_field_value(value), byte == '\t' || (byte >= ' ' && byte != 0x7f))
            << byte << " at " << position;
      }
    }
  }
}

TEST(HeaderList, KeepsOrderThroughRemovalGrowthAndCopying) {
  Headers headers;
  for (const char* name : {"a", "b", "A", "c", "a"}) headers.add(name, std::string(600, name[0]));
  headers.remove("a");
  headers.set("b", "2");
  const Headers copy = headers;
  headers.remove_if([](Field) { return true; });
  EXPECT_TRUE(headers.empty());

  std::string lines;
  for (const Field field : copy) lines += field.line();
  EXPECT_EQ(lines, "c: " + std::string(600, 'c') + "\r\nb: 2\r\n");
}

}  // namespace
}  // namespace twostep::http
