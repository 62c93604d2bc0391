#include <gtest/gtest.h>

#include "link.h"
#include "tls/server/fixture.h"

namespace twostep::quic::rig {
namespace {

using namespace std::literals;

/// HEADERS, from QPACK's static table: GET https://a/
constexpr std::string_view kGet = "\x01\x08\0\0\xd1\xd7\xc1\x50\x01\x61"sv;

std::shared_ptr<const tls::ServerContext> serving(std::string_view suite, tls::RecordOptions records = {}) {
  tls::ServerOptions options = tls::fixture::options_with();
  options.policy.ciphers_tls13 = tls::fixture::ciphers(suite, tls::Version::kTls13);
  options.records = std::move(records);
  return tls::fixture::serve(std::move(options));
}

void run(Link& link, int round_trips) {
  for (; round_trips != 0; --round_trips) link.round_trip();
}

/// Begins a response of `size` tildes, which are found nowhere else in its stream but by chance in a length.
void begin_download(Link& link, size_t size) {
  run(link, 4);
  link.send_frames(link.client.write(0, std::string(kGet), true));
  ASSERT_EQ(link.calls.size(), 1);
  http::Response response;
  response.has_body = true;
  Http3Stream& stream = link.calls.front().stream;
  stream.send_response(response);
  stream.send_body(as_bytes(std::string(size, '~')));
  stream.send_end({});
}

size_t downloaded(Link& link) { return std::ranges::count(link.client.streams[0], '~'); }

TEST(Connection, ReplacesASpentKeyUnderEachCipherAndEngineDespiteLoss) {
  for (const auto* suite :
       {"TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"}) {
    for (const tls::Engine engine : {tls::Engine::kNative, tls::Engine::kBoringSsl}) {
      SCOPED_TRACE(suite);
      const auto context = serving(suite, {.engine = engine, .records_per_key = 20});
      Link link(*context);
      begin_download(link, 400'000);
      for (int round = 0; round < 1000 && !link.calls.front().closed; ++round) {
        link.round_trip();
        if (round % 10 == 3) link.client.lose_packets();
      }
      EXPECT_TRUE(link.calls.front().closed);
      EXPECT_EQ(downloaded(link), 400'000);
      EXPECT_GE(link.client.server_key_updates(), 2);
      EXPECT_EQ(link.fault, "");
    }
  }
}

class Connected : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(link.fault, ""); }

  std::shared_ptr<const tls::ServerContext> context = tls::fixture::serve();
  Link link{*context};
};

TEST_F(Connected, KeepsItsKeyUntilTheClientUpdates) {
  begin_download(link, 100'000);
  run(link, 3);
  EXPECT_EQ(link.client.server_key_updates(), 0);
  link.client.update_keys();
  run(link, 30);
  EXPECT_EQ(link.client.server_key_updates(), 1);
  EXPECT_EQ(downloaded(link), 100'000);
}

TEST_F(Connected, ValidatesTheAddressByTheHandshake) {
  link.round_trip();
  EXPECT_FALSE(link.validated);
  link.round_trip();
  EXPECT_EQ(link.validated, link.sender);
}

TEST_F(Connected, ValidatesTheAddressByARetry) {
  link.welcome = Gate::Welcome::kValidated;
  link.round_trip();
  EXPECT_FALSE(link.connection);
  link.answer();
  EXPECT_EQ(link.validated, link.sender);
}

TEST_F(Connected, FollowsOnlyAMoveThatIsProved) {
  begin_download(link, 500'000);
  link.sender = endpoint(Link::kForgedHost);
  for (int round = 0; round < 10; ++round) {
    link.send_frames("\1");
    link.round_trip();
  }
  EXPECT_EQ(link.validated, endpoint(1));
  link.sender = endpoint(2);
  link.send_frames("\1");
  run(link, 100);
  EXPECT_EQ(link.validated, endpoint(2));
  EXPECT_EQ(downloaded(link), 500'000);
}

TEST_F(Connected, FinishesADownloadAfterThePathNarrows) {
  begin_download(link, 500'000);
  // By then a probe has raised the size.
  for (int round = 0; round < 100 && downloaded(link) < 200'000; ++round) link.round_trip();
  link.largest_datagram = kSmallestInitial;
  run(link, 20);
  EXPECT_FALSE(link.calls.front().closed);
  run(link, 500);
  EXPECT_TRUE(link.calls.front().closed);
}

TEST_F(Connected, ClosesAtAHeadThatHasNoEnd) {
  run(link, 3);
  link.send_frames(link.client.write(0, frame(0x01, {1 << 29}) + std::string(kGet.substr(2)), false));
  // Each byte is a field from the static table.
  for (int i = 0; i < 300; ++i) {
    link.send_frames(link.client.write(0, std::string(1000, '\xdd'), false));
    link.round_trip();
  }
  EXPECT_EQ(link.client.close_code, NGHTTP3_H3_EXCESSIVE_LOAD);
}

TEST_F(Connected, RefusesADynamicTable) {
  run(link, 3);
  link.send_frames(
      link.client.write(2, "\x02\x3f\xe1\x1f", false));  // An encoder stream asks for 4,096 bytes.
  link.serve();
  EXPECT_EQ(link.client.close_code, NGHTTP3_QPACK_ENCODER_STREAM_ERROR);
}

TEST_F(Connected, ClosesAtATlsKeyUpdate) {
  run(link, 3);
  link.send_frames(frame(0x06, {0, 5}) + "\x18\0\0\x01\0"s);
  link.serve();
  EXPECT_EQ(link.client.close_code, 0x10a);  // RFC 9001 §6
}

}  // namespace
}  // namespace twostep::quic::rig
