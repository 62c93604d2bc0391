#include "compression/heads.h"

#include <gtest/gtest.h>

#include "compression/entity_tag.h"
#include "compression/negotiation.h"

namespace twostep::compression {
namespace {

TEST(Negotiation, TheClientsWeightsComeFirstAndThenTheRoutesOrder) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"", ""},
      {"gzip, deflate, br, zstd", "zstd"},
      {"GZip", "gzip"},
      {"x-gzip", "gzip"},
      {"deflate, gzip2, brotli", ""},
      {",, gzip ,", "gzip"},
      {"zstd;q=0.5, br ; Q=0.501, gzip;q=0.1", "br"},
      {"gzip;q=0.001", "gzip"},
      {"gzip;q=0", ""},
      {"gzip;q=0.000, gzip", ""},
      {"gzip;q=nan, br;q=2, zstd;q=-1", ""},
      {"gzip;q=, br;level=1, zstd;", ""},
      {"*", "zstd"},
      {"*, zstd;q=0", "br"},
      {"*;q=0, gzip;q=0.2", "gzip"},
      {"*;q=0", ""},
      {"identity", ""},
      {"identity, gzip", "gzip"},
      {"identity, gzip;q=0.9", ""},
      {"identity;q=0", ""},
  };
  for (const auto& [accepted, wanted] : cases) {
    const auto coding = choose_coding(accepted, kCodings);
    EXPECT_EQ(coding ? name(*coding) : "", wanted) << accepted;
  }
  EXPECT_EQ(choose_coding("zstd, br, gzip", std::array{Coding::kGzip, Coding::kBrotli}), Coding::kGzip);
}

TEST(Negotiation, TypesMatchWithoutCaseOrParameters) {
  const std::string patterns[] = {"text/*", "application/json", "application/*+xml"};
  for (const char* type : {"TEXT/html; charset=utf-8", "application/JSON ;v=1", "application/atom+xml"})
    EXPECT_TRUE(matches_type(type, patterns)) << type;
  for (const char* type : {"", "text", "application/json5", "image/svg+xml", "image/png; a=text/html"})
    EXPECT_FALSE(matches_type(type, patterns)) << type;
}

TEST(EntityTags, AMarkIsUndoneExactly) {
  EXPECT_EQ(mark_tag(R"("a,b")", Coding::kBrotli), R"(W/"a,b~br")");
  EXPECT_EQ(mark_tag(R"(W/"a")", Coding::kBrotli), R"(W/"a")");
  for (const char* malformed : {"", "a", "\"", "\"a", R"("a"b")"})
    EXPECT_FALSE(mark_tag(malformed, Coding::kGzip)) << malformed;

  EXPECT_EQ(unmark_tags(R"(W/"a,b~br", W/"c", "d~gzip",W/"~zstd", "e)", kCodings),
            R"("a,b", W/"c", "d","", "e)");
  EXPECT_FALSE(unmark_tags(R"(W/"a~br")", std::array{Coding::kGzip}));
  for (const char* unmarked : {"", "*", R"("a-gzip")", R"("a"~br"b")", R"("a~br)"})
    EXPECT_FALSE(unmark_tags(unmarked, kCodings)) << unmarked;
}

TEST(Heads, VaryIsMergedAndNeverDoubled) {
  const auto after = [](std::initializer_list<std::string_view> values) {
    http::Headers headers;
    for (const std::string_view value : values) headers.add("vary", value);
    vary_by_encoding(headers);
    return headers.join("vary", "|");
  };
  EXPECT_EQ(after({}), "Accept-Encoding");
  EXPECT_EQ(after({"Origin", "Cookie"}), "Origin, Cookie, Accept-Encoding");
  EXPECT_EQ(after({"Origin", "cookie, accept-encoding"}), "Origin|cookie, accept-encoding");
  EXPECT_EQ(after({"*"}), "*");
}

TEST(Heads, SomeResponsesAreNeverCompressed) {
  const auto negotiable = [](int status, std::string_view type, http::Field field = {"Server", "x"}) {
    http::Response response;
    response.status = static_cast<uint16_t>(status);
    if (!type.empty()) response.headers.add("Content-Type", type);
    response.headers.add(field);
    return is_negotiable(response, std::array{std::string("*")}, 0);
  };
  for (const int status : {200, 206, 304, 404, 500}) EXPECT_TRUE(negotiable(status, "text/html")) << status;
  for (const int status : {100, 101, 103, 204, 205}) EXPECT_FALSE(negotiable(status, "text/html")) << status;
  for (const char* type : {"", "text/event-stream", "application/grpc-web+proto"})
    EXPECT_FALSE(negotiable(200, type)) << type;
  for (const http::Field field : {http::Field{"Content-Encoding", "identity"},
                                  {"cache-control", "public, No-Transform"},
                                  {"Content-Digest", "x"},
                                  {"Repr-Digest", "x"},
                                  {"Trailer", "Server-Timing, Content-MD5"}}) {
    EXPECT_FALSE(negotiable(200, "text/html", field)) << field.name;
  }
}

}  // namespace
}  // namespace twostep::compression
