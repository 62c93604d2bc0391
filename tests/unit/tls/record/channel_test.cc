#include <random>

#include <gtest/gtest.h>
#include <openssl/err.h>

#include "tls/cert/self_signed.h"
#include "tls/record/native_channel.h"
#include "tls/record/peer.h"
#include "tls/record/takeover.h"

// Hostile records are the business of tests/e2e/test_bad_records.py, whose peer can forge them.
namespace twostep::tls {
namespace {

using Sizes = std::vector<size_t>;

struct Flavour {
  const char* name;
  Engine engine;
  uint16_t version;
  const char* tls12_suite;
  const char* cipher;  // Empty if the CPU decides.
};

void PrintTo(const Flavour& flavour, std::ostream* out) { *out << flavour.name; }

constexpr Flavour kFlavours[] = {
    {"Native13", Engine::kNative, TLS1_3_VERSION, "ALL", ""},
    {"Native12Aes128", Engine::kNative, TLS1_2_VERSION, "ECDHE-ECDSA-AES128-GCM-SHA256", "aes-128-gcm"},
    {"Native12Aes256", Engine::kNative, TLS1_2_VERSION, "ECDHE-ECDSA-AES256-GCM-SHA384", "aes-256-gcm"},
    {"Native12ChaCha", Engine::kNative, TLS1_2_VERSION, "ECDHE-ECDSA-CHACHA20-POLY1305", "chacha20-poly1305"},
    {"Fallback12Cbc", Engine::kNative, TLS1_2_VERSION, "ECDHE-ECDSA-AES128-SHA", "aes-cbc"},
    {"Boring13", Engine::kBoringSsl, TLS1_3_VERSION, "ALL", ""},
    {"Boring12", Engine::kBoringSsl, TLS1_2_VERSION, "ECDHE-ECDSA-AES128-GCM-SHA256", "aes-128-gcm"},
};

std::string noise(size_t size) {
  std::minstd_rand random(size);
  std::string text(size, 0);
  for (char& c : text) c = static_cast<char>(random());
  return text;
}

/// Our channel as the server, and BoringSSL as its client.
class ChannelTest : public testing::TestWithParam<Flavour> {
 protected:
  /// Shakes hands. The client sends `early` without waiting for anything after its Finished.
  void connect(std::string_view early = {}) {
    static const CredentialPtr kCredential = [] {
      const PemPair pair = make_self_signed();
      return *Credential::from_pem(pair.cert + pair.key);
    }();
    const bssl::UniquePtr<SSL_CTX> context(SSL_CTX_new(TLS_method()));
    SSL_CTX_set_max_proto_version(context.get(), GetParam().version);
    ASSERT_TRUE(SSL_CTX_set_strict_cipher_list(context.get(), GetParam().tls12_suite));
    bssl::UniquePtr<SSL> server(SSL_new(context.get()));
    ASSERT_TRUE(kCredential->install(server.get(), WallClock::now()));
    client.ssl.reset(SSL_new(context.get()));

    use_buffers(server.get(), client.out, client.in);
    for (int flight = 0; flight < 3; ++flight) {
      if (SSL_connect(client.use()) == 1 && !early.empty()) client.write(std::exchange(early, {}));
      SSL_accept(server.get());
    }
    options.engine = GetParam().engine;
    channel = take_over(std::move(server), options, &traffic, Family::kNone, client.in);
    ASSERT_TRUE(channel);
  }

  bool is_tls13() const { return GetParam().version == TLS1_3_VERSION; }
  bool send(std::string_view text) {
    return channel->write(as_bytes(text), outlet) && channel->flush(outlet);
  }
  ReadStatus read() { return channel->read(client.out, received, outlet); }
  std::string_view text_received() const { return as_text(received.bytes()); }

  /// The sum of the family's series that have a label of this value.
  int64_t total(std::string_view family, std::string_view label_value) const {
    metrics::Scrape scrape;
    registry.add_to(scrape);
    int64_t sum = 0;
    for (const auto& [labels, sample] : scrape.at(family).series) {
      for (const auto& label : labels) sum += label.second == label_value ? sample.value : 0;
    }
    return sum;
  }

  metrics::Registry registry;
  TrafficMetrics traffic{registry, "web"};
  RecordOptions options;
  BoringPeer client;
  FakePath path;
  Outlet outlet{client.in, path, Instant{} + std::chrono::hours(1)};
  Buffer received;
  std::unique_ptr<Channel> channel;
};

INSTANTIATE_TEST_SUITE_P(All, ChannelTest, testing::ValuesIn(kFlavours), testing::PrintToStringParamName());

TEST_P(ChannelTest, KeepsDataThatArrivedWithFinished) {
  connect("GET /");
  EXPECT_EQ(read(), ReadStatus::kOpen);
  EXPECT_EQ(text_received(), "GET /");
}

TEST_P(ChannelTest, CarriesAStreamHoweverItIsWritten) {
  connect();
  const std::string text = noise(600'000);
  std::minstd_rand random(1);
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view piece = rest.substr(0, random() % (size_t{1} << random() % 17));
    ASSERT_TRUE(channel->write(as_bytes(piece), outlet));
    ASSERT_TRUE(random() % 4 != 0 || channel->flush(outlet));
    rest.remove_prefix(piece.size());
  }
  channel->close(outlet);
  EXPECT_TRUE(client.read() == text);
  EXPECT_EQ(client.read_error, SSL_ERROR_ZERO_RETURN);
}

TEST_P(ChannelTest, ReadsAStreamHoweverItArrives) {
  connect();
  const std::string text = noise(200'000);
  ASSERT_TRUE(client.write(text));
  std::minstd_rand random(2);
  Buffer wire;
  while (!client.out.empty()) {
    const size_t size = std::min<size_t>(client.out.size(), random() % (size_t{1} << random() % 16));
    wire.append(client.out.bytes().first(size));
    client.out.consume(size);
    ASSERT_EQ(channel->read(wire, received, outlet), ReadStatus::kOpen);
  }
  EXPECT_TRUE(text_received() == text);
}

TEST_P(ChannelTest, SmallWritesShareARecordAndCostNoProbe) {
  connect();
  ASSERT_TRUE(channel->write(as_bytes("head "), outlet));
  EXPECT_EQ(channel->record_room(outlet, 4), 1369 - 5);
  ASSERT_TRUE(send("body"));
  EXPECT_EQ(client.read(), "head body");
  EXPECT_EQ(client.record_sizes, Sizes{9});
  EXPECT_EQ(path.probes, 0);
}

TEST_P(ChannelTest, SizesEachRecordOfOneWrite) {
  options.sizing = {.mode = SizingMode::kStepped, .step_sizes = {100, 1000}, .records_per_step = 2};
  connect();
  ASSERT_TRUE(send(noise(20'000)));
  client.read();
  EXPECT_EQ(client.record_sizes, (Sizes{100, 100, 1000, 1000, 16384, 1416}));
}

TEST_P(ChannelTest, EndsARecordThatOutgrewANewLimit) {
  options.sizing = {.mode = SizingMode::kStepped, .step_sizes = {100}, .records_per_step = 1};
  connect();
  ASSERT_TRUE(channel->write(as_bytes(noise(600)), outlet));
  outlet.now += std::chrono::seconds(2);
  ASSERT_TRUE(send("more"));
  EXPECT_EQ(client.read(), noise(600) + "more");
}

TEST_P(ChannelTest, WritesAfterThePeerHasClosed) {
  connect();
  ASSERT_TRUE(client.write("request"));
  SSL_shutdown(client.use());
  client.out.append("ignored");
  EXPECT_EQ(read(), ReadStatus::kPeerClosed);
  EXPECT_EQ(read(), ReadStatus::kPeerClosed);
  EXPECT_EQ(text_received(), "request");
  ASSERT_TRUE(send("response"));
  channel->close(outlet);
  EXPECT_EQ(client.read(), "response");
  EXPECT_EQ(client.read_error, SSL_ERROR_ZERO_RETURN);
}

TEST_P(ChannelTest, ReadsAfterClosing) {
  connect();
  channel->close(outlet);
  channel->close(outlet);
  EXPECT_FALSE(send("late"));
  EXPECT_EQ(client.read(), "");
  EXPECT_TRUE(client.in.empty());
  ASSERT_TRUE(client.write("upload"));
  EXPECT_EQ(read(), ReadStatus::kOpen);
  EXPECT_EQ(text_received(), "upload");
}

TEST_P(ChannelTest, ADamagedRecordYieldsNothingAndEndsBothDirections) {
  connect();
  ASSERT_TRUE(client.write("good") && client.write("bad"));
  client.out.bytes().back() ^= 1;
  ASSERT_TRUE(channel->write(as_bytes("held"), outlet));
  EXPECT_EQ(read(), ReadStatus::kFailed);
  EXPECT_EQ(text_received(), "good");
  EXPECT_NE(channel->failure(), "");
  EXPECT_EQ(ERR_peek_error(), 0);
  EXPECT_FALSE(send("more"));
  channel->close(outlet);
  EXPECT_EQ(client.read(), "");
  EXPECT_EQ(ERR_GET_REASON(ERR_get_error()), SSL_R_SSLV3_ALERT_BAD_RECORD_MAC);
  EXPECT_TRUE(client.in.empty());
}

TEST_P(ChannelTest, NoKeyProtectsMoreRecordsThanAllowed) {
  options.records_per_key = 8;
  connect();
  int sent = 0;
  while (sent < 100 && send("x")) {
    ++sent;
    ASSERT_EQ(client.read(), "x");
    ASSERT_LT(SSL_get_read_sequence(client.ssl.get()), 8);
    ASSERT_TRUE(client.write("y") && read() == ReadStatus::kOpen);
  }
  EXPECT_EQ(sent, is_tls13() ? 100 : 6);  // In TLS 1.2, Finished and the alert take the other two.
  client.read();
  EXPECT_EQ(client.read_error, is_tls13() ? SSL_ERROR_WANT_READ : SSL_ERROR_SSL);
}

TEST_P(ChannelTest, CountsItsTraffic) {
  options.sizing = {.mode = SizingMode::kFixed, .fixed_size = 1000};
  connect();
  ASSERT_TRUE(send(noise(2500)) && client.write("abc") && client.write("de"));
  read();
  EXPECT_EQ(total("twostep_plaintext_bytes_total", "out"), 2500);
  EXPECT_EQ(total("twostep_plaintext_bytes_total", "in"), 5);
  EXPECT_EQ(total("twostep_records_total", "out"), 3);
  EXPECT_EQ(total("twostep_records_total", "in"), 2);
  EXPECT_EQ(total("twostep_record_size_bytes", "web"), 2500);
  EXPECT_GT(total("twostep_crypto_seconds_total", "out"), 0);
  EXPECT_GT(total("twostep_crypto_seconds_total", "in"), 0);
  const bool native = std::string_view(GetParam().name).starts_with("Native");
  EXPECT_EQ(total("twostep_engine_connections_total", native ? "native" : "boringssl"), 1);
  EXPECT_EQ(total("twostep_connections", is_tls13() ? "web" : GetParam().cipher), 1);
  channel.reset();
  EXPECT_EQ(total("twostep_connections", "web"), 0);
}

using Tls13ChannelTest = ChannelTest;
INSTANTIATE_TEST_SUITE_P(All, Tls13ChannelTest, testing::Values(kFlavours[0], kFlavours[5]),
                         testing::PrintToStringParamName());

TEST_P(Tls13ChannelTest, APeerThatNeverReadsGetsOneAnswerToAllItsKeyUpdates) {
  connect();
  client.read();
  for (int i = 0; i < 1000; ++i) {
    ASSERT_TRUE(SSL_key_update(client.use(), SSL_KEY_UPDATE_REQUESTED) && client.write("x"));
    ASSERT_EQ(read(), ReadStatus::kOpen);
  }
  EXPECT_EQ(received.size(), 1000);
  EXPECT_TRUE(client.in.empty());
  ASSERT_TRUE(send("y"));
  EXPECT_EQ(client.in.size(), (22 + 5) + (22 + 1));
  EXPECT_EQ(client.read(), "y");
  EXPECT_EQ(SSL_get_read_sequence(client.ssl.get()), 1);
}

TEST(NativeChannel, IsLittleMoreThanItsTwoKeys) {
  EXPECT_LE(sizeof(NativeChannel), 2 * sizeof(crypto::AeadKey) + 384);
}

}  // namespace
}  // namespace twostep::tls
