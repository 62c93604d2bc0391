#include <map>

#include <gtest/gtest.h>

#include "http/http2_stream.h"

namespace twostep::http {
namespace {

constexpr Limits kBlockLimits{.header_bytes = 1024, .header_count = 8};
constexpr size_t kRecord = 1369;

Parsed<Request> get_with(std::initializer_list<Field> fields) {
  FieldBlock block(Version::kHttp2, Sender::kClient);
  for (const Field field :
       {Field{":method", "GET"}, {":scheme", "https"}, {":authority", "a"}, {":path", "/"}}) {
    block.add(field, kBlockLimits);
  }
  for (const Field field : fields) block.add(field, kBlockLimits);
  return std::move(block).to_request(true);
}

TEST(Http2Fields, CookieCrumbsBecomeOneField) {
  const auto request = get_with({{"cookie", "a=1"}, {"x", "y"}, {"cookie", "b=2"}});
  EXPECT_EQ(request->headers.join("cookie", "|"), "a=1; b=2");
}

TEST(Http2Fields, NothingCanBreakAnHttp1Line) {
  EXPECT_FALSE(get_with({{"x", "a\r\nEvil: 1"}}));
  EXPECT_FALSE(get_with({{"x y", "1"}}));
  EXPECT_FALSE(get_with({{":path", "/ HTTP/1.1"}}));
  EXPECT_FALSE(get_with({{":method", "GET /x"}}));
  EXPECT_FALSE(get_with({{":authority", "a/b"}}));
  EXPECT_FALSE(get_with({{"host", "b"}}));
  EXPECT_FALSE(get_with({{"content-length", "5"}}));
  EXPECT_TRUE(get_with({{"host", "A"}}));
}

TEST(Http2Fields, APaddedProtocolIsMalformed) {
  EXPECT_EQ(get_with({{":method", "CONNECT"}, {":protocol", "websocket "}}).error().status, 400);
}

TEST(Http2FrameScanner, FindsAnEmptyEndOnlyAtAFrameBoundary) {
  const std::string empty_end("\0\0\0\0\1\0\0\0\3", 9);
  const std::string data_header("\0\0\x9\0\1\0\0\0\1", 9);
  const std::string before = std::string(24, 'P') + data_header + empty_end;
  const std::string wire = before + empty_end;
  for (size_t split = 0; split < wire.size(); ++split) {
    FrameScanner scanner(Sender::kClient);
    EXPECT_FALSE(scanner.find_empty_end(as_bytes(wire).first(split)));
    const auto found = scanner.find_empty_end(as_bytes(wire).subspan(split));
    ASSERT_EQ(found.has_value(), split <= before.size());
    if (!found) continue;
    EXPECT_EQ(split + found->offset, before.size());
    EXPECT_EQ(found->stream, 3);
  }
}

struct Reader final : Http2Stream::Handler {
  Reader(Http2Session& session, int32_t id) : stream(session, *this, id) {}

  void on_body(Bytes data) override {
    received += data.size();
    if (!stalled) stream.release_window();
  }
  void on_end(Headers& fields) override { trailers = fields; }
  void on_refusal(const Refusal& refusal) override { FAIL() << refusal.why; }
  void on_sent() override { ++sent_notices; }
  void on_closed(Http2Error error) override { closed = error; }
  bool admit_wide_window() override {
    asked_to_widen = true;
    return true;
  }

  Http2Stream stream;
  size_t received = 0;
  size_t sent_notices = 0;
  std::optional<Http2Error> closed;
  bool asked_to_widen = false;
  bool stalled = false;
  std::optional<Headers> trailers;
};

/// One end of a connection in memory, which cuts its output into records as TLS would.
struct End final : Http2Session::Host {
  explicit End(Http2Session::Role role) : session(role, *this, kBlockLimits, 100) {}

  void write(Bytes bytes) override {
    if (record_used + bytes.size() > kRecord) ++writes_across_records;
    record_used = (record_used + bytes.size()) % kRecord;
    output.append(bytes);
  }
  bool congested() const override { return output.size() >= output_limit; }
  size_t record_room(size_t) override { return kRecord - record_used; }
  void end_record() override { record_used = 0; }
  void schedule_send() override { send_scheduled = true; }
  void on_request(int32_t id, Parsed<Request>&& request) override {
    readers.try_emplace(request->target, session, id).first->second.stalled = request->target == "/stalled";
  }

  Http2Session session;
  std::map<std::string, Reader> readers;
  Buffer output;
  size_t output_limit = SIZE_MAX;
  bool send_scheduled = false;
  size_t record_used = 0;
  size_t writes_across_records = 0;
};

class Http2Pair : public testing::Test {
 protected:
  Reader& begin_upload(const std::string& target) {
    Request request;
    request.method = "POST";
    request.authority = "a";
    request.target = target;
    request.has_body = true;
    Reader& reader = client_.readers.try_emplace(target, client_.session, 0).first->second;
    EXPECT_TRUE(reader.stream.send_request(request, "https"));
    return reader;
  }

  Http2Stream& upload(const std::string& target, size_t size, const Headers& trailers = {}) {
    Http2Stream& stream = begin_upload(target).stream;
    stream.send_body(as_bytes(std::string(size, 'x')));
    stream.send_end(trailers);
    return stream;
  }

  static bool deliver(End& from, End& to) {
    from.session.send();
    from.end_record();
    const Buffer bytes = std::move(from.output);
    to.session.receive(bytes.bytes(), Instant());
    EXPECT_FALSE(to.session.violation());
    return !bytes.empty();
  }

  void settle() {
    while (deliver(client_, server_) || deliver(server_, client_)) continue;
  }

  End client_{Http2Session::Role::kClient};
  End server_{Http2Session::Role::kServer};
};

TEST_F(Http2Pair, AStalledStreamHoldsOneWindowAndBlocksNoOther) {
  const Http2Stream& stalled = upload("/stalled", 1 << 20);
  upload("/brisk", 20 << 20);
  settle();
  EXPECT_EQ(server_.readers.at("/stalled").received, size_t{kStreamWindow});
  EXPECT_EQ(stalled.room(), 0U);
  EXPECT_EQ(server_.readers.at("/brisk").received, 20U << 20);
}

TEST_F(Http2Pair, DataFramesEndWithTheirRecords) {
  upload("/", 100'000);
  settle();
  EXPECT_EQ(server_.readers.at("/").received, 100'000U);
  EXPECT_EQ(client_.writes_across_records, 0U);
}

TEST_F(Http2Pair, ALargeBodyIsWrittenAtOnceButHandlersHearOnlyAtTheNextSend) {
  Reader& cancelled = begin_upload("/cancelled");
  Reader& large = begin_upload("/large");
  settle();
  large.sent_notices = 0;
  cancelled.stream.reset(Http2Error::kCancel);
  client_.send_scheduled = false;

  large.stream.send_body(as_bytes(std::string(50'000, 'x')));
  EXPECT_GT(client_.output.size(), 50'000U);
  EXPECT_EQ(large.sent_notices, 0U);
  EXPECT_FALSE(cancelled.closed);
  EXPECT_TRUE(client_.send_scheduled);

  client_.output_limit = 0;  // Congestion holds back frames, not news.
  client_.session.send();
  EXPECT_EQ(large.sent_notices, 1U);
  EXPECT_EQ(cancelled.closed, Http2Error::kCancel);
}

TEST_F(Http2Pair, HeldNewsComesBeforeTheInputThatClosesItsStream) {
  Reader& large = begin_upload("/");
  settle();
  large.sent_notices = 0;
  large.stream.send_body(as_bytes(std::string(50'000, 'x')));
  server_.readers.at("/").stream.reset(Http2Error::kCancel);
  deliver(server_, client_);
  EXPECT_EQ(large.closed, Http2Error::kCancel);
  EXPECT_EQ(large.sent_notices, 1U);
  client_.session.send();
  EXPECT_EQ(large.sent_notices, 1U);
}

TEST_F(Http2Pair, AWindowWidensAsDataArrivesAndNotAsItIsReleased) {
  upload("/stalled", 1 << 20);
  settle();
  Reader& reader = server_.readers.at("/stalled");
  reader.stalled = false;
  reader.stream.release_window();
  EXPECT_FALSE(reader.asked_to_widen);
  settle();
  EXPECT_TRUE(reader.asked_to_widen);
  EXPECT_EQ(reader.received, 1U << 20);
}

TEST_F(Http2Pair, TrailersFollowTheBody) {
  Headers trailers;
  trailers.add("Grpc-Status", "0");
  upload("/", 10, trailers);
  settle();
  EXPECT_EQ(server_.readers.at("/").trailers->find("grpc-status"), "0");
}

TEST_F(Http2Pair, ARequestThatGoawayWillDisownIsNotServed) {
  upload("/early", 10);
  settle();
  server_.session.go_away();
  upload("/late", 10);
  settle();
  EXPECT_TRUE(server_.readers.contains("/early"));
  EXPECT_FALSE(server_.readers.contains("/late"));
}

TEST_F(Http2Pair, AStreamThatEndsWithinItsTrailersLeavesNoHeadOpen) {
  Headers trailers;
  trailers.add("sum", "1");
  upload("/", 10, trailers);
  client_.session.send();
  const Bytes sent = client_.output.bytes();
  server_.session.receive(sent.first(sent.size() - 1), Instant());
  ASSERT_TRUE(server_.session.reading_head());

  server_.readers.at("/").stream.reset(Http2Error::kCancel);
  server_.session.send();
  server_.session.receive(sent.last(1), Instant());
  EXPECT_FALSE(server_.session.reading_head());
  EXPECT_FALSE(server_.session.violation());
}

TEST_F(Http2Pair, ShutdownServesARequestThatWasInFlight) {
  settle();
  server_.session.begin_shutdown();
  upload("/in-flight", 10);
  settle();
  EXPECT_EQ(server_.readers.at("/in-flight").received, 10U);
  EXPECT_EQ(client_.session.stream_capacity(), 0U);
  EXPECT_FALSE(server_.session.finished());
  server_.readers.at("/in-flight").stream.send_response({});
  settle();
  EXPECT_TRUE(server_.session.finished());
}

}  // namespace
}  // namespace twostep::http
