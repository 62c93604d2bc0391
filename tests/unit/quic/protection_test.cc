#include "quic/protection.h"

#include <random>

#include <gtest/gtest.h>

#include "link.h"
#include "quic/native.h"
#include "tls/server/fixture.h"

namespace twostep::quic::rig {
namespace {

using crypto::Cipher;

std::string from_hex(std::string_view hex) {
  std::string bytes;
  for (size_t i = 0; i < hex.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(std::string(hex.substr(i, 2)), nullptr, 16));
  }
  return bytes;
}

/// Each kernel under the native engine, and then BoringSSL's engine.
std::vector<tls::RecordOptions> every_way(Cipher cipher) {
  std::vector<tls::RecordOptions> ways;
  for (const crypto::Kernel* kernel : crypto::kernels(cipher)) {
    ways.emplace_back().kernels[static_cast<size_t>(cipher)] = kernel;
  }
  ways.push_back({.engine = tls::Engine::kBoringSsl});
  return ways;
}

struct Wire final : Transmitter {
  void transmit(const Path&, Bytes datagrams, size_t segment_size) override {
    bytes += as_text(datagrams);
    runs.emplace_back(datagrams.size(), segment_size);
  }
  bool can_transmit() override { return true; }

  std::string bytes;
  std::vector<std::pair<size_t, size_t>> runs;
};

/// Calls a `Protection` as ngtcp2 does, on a connection that only holds its settings.
class Protector {
 public:
  Protector(Cipher cipher, tls::RecordOptions options) : options_(std::move(options)) {
    Protection::fill(callbacks);
    callbacks.recv_client_initial = [](auto...) { return 0; };
    callbacks.recv_crypto_data = [](auto...) { return 0; };
    callbacks.get_new_connection_id = [](auto...) { return 0; };
    callbacks.get_path_challenge_data = [](auto...) { return 0; };
    callbacks.rand = [](uint8_t* out, size_t size, auto) { std::fill_n(out, size, 1); };
    ngtcp2_settings settings;
    ngtcp2_settings_default(&settings);
    ngtcp2_transport_params parameters;
    ngtcp2_transport_params_default(&parameters);
    parameters.original_dcid_present = 1;
    const ngtcp2_cid id{};
    const NativePath path;
    ngtcp2_conn_server_new(&connection, &id, &id, &path, tls::kQuicVersion, &callbacks, &settings,
                           &parameters, nullptr, nullptr);
    protection_.choose(connection, cipher, tls::Family::kNone);
  }
  ~Protector() { ngtcp2_conn_del(connection); }

  const ngtcp2_crypto_ctx& context() const { return *ngtcp2_conn_get_crypto_ctx(connection); }

  /// Builds a packet at `out`, and returns its size.
  size_t seal(const PacketKeys& keys, const std::string& header, uint64_t number, const std::string& frames,
              uint8_t* out) const {
    std::ranges::copy(header + frames, out);
    uint8_t* payload = out + header.size();
    const tls::PacketIv nonce = nonce_of(keys, number);
    callbacks.encrypt(payload, &context().aead, &keys.packet, payload, frames.size(), nonce.data(),
                      nonce.size(), out, header.size());
    const size_t number_size = (out[0] & 3U) + 1;
    std::array<uint8_t, crypto::kSampleSize> mask{};
    callbacks.hp_mask(mask.data(), &context().hp, &keys.header, payload - number_size + 4);
    out[0] ^= static_cast<uint8_t>(mask[0] & (out[0] < 0x80 ? 0x1f : 0x0f));
    for (size_t i = 0; i < number_size; ++i) (payload - number_size)[i] ^= mask[1 + i];
    return header.size() + frames.size() + crypto::kTagSize;
  }

  void add(const PacketKeys& keys, const std::string& header, uint64_t number, const std::string& frames) {
    batch.add({}, seal(keys, header, number, frames, batch.room().data()), false);
  }

  std::string flush() {
    Wire wire;
    batch.flush(wire);
    return wire.bytes;
  }

  std::optional<std::string> open(const PacketKeys& keys, const std::string& header, uint64_t number,
                                  const std::string& packet) const {
    const Bytes sealed = as_bytes(packet).subspan(header.size());
    const tls::PacketIv nonce = nonce_of(keys, number);
    std::vector<uint8_t> frames(sealed.size());
    if (callbacks.decrypt(frames.data(), &context().aead, &keys.packet, sealed.data(), sealed.size(),
                          nonce.data(), nonce.size(), as_bytes(header).data(), header.size()) != 0) {
      return std::nullopt;
    }
    return std::string(as_text(frames).substr(0, sealed.size() - crypto::kTagSize));
  }

  ngtcp2_callbacks callbacks{};
  ngtcp2_conn* connection = nullptr;
  PacketBatch batch;

 private:
  static tls::PacketIv nonce_of(const PacketKeys& keys, uint64_t number) {
    tls::PacketIv nonce = keys.iv;
    for (size_t i = nonce.size(); number != 0; number >>= 8) nonce[--i] ^= static_cast<uint8_t>(number);
    return nonce;
  }

  tls::RecordOptions options_;
  metrics::Registry registry_;
  tls::TrafficMetrics traffic_{registry_, "test"};
  Metrics metrics_{registry_, "test"};
  Protection protection_{options_, batch, traffic_, metrics_};
};

/// The hexadecimal strings in this file are from RFC 9001, Appendix A.
struct Sample {
  Cipher cipher;
  std::string secret;
  std::string header;
  uint64_t number;
  std::string frames;
  std::string packet_start, packet_end;  // The tag stands for whatever lies between them.
};

const std::string kSampleId = from_hex("8394c8f03e515708");

Sample client_initial() {
  std::string frames = from_hex(
      "060040f1010000ed0303ebf8fa56f12939b9584a3896472ec40bb863cfd3e86804fe3a47f06a2b69484c000004130113"
      "02010000c000000010000e00000b6578616d706c652e636f6dff01000100000a00080006001d00170018001000070005"
      "04616c706e000500050100000000003300260024001d00209370b2c9caa47fbabaf4559fedba753de171fa71f50f1ce1"
      "5d43e994ec74d748002b0003020304000d0010000e0403050306030203080408050806002d00020101001c0002400100"
      "3900320408ffffffffffffffff05048000ffff07048000ffff0801100104800075300901100f088394c8f03e51570806"
      "048000ffff");
  frames.resize(1162);
  return {Cipher::kAes128Gcm,
          std::string(as_text(tls::InitialSecrets(as_bytes(kSampleId)).client)),
          from_hex("c300000001088394c8f03e5157080000449e00000002"),
          2,
          frames,
          from_hex("c000000001088394c8f03e5157080000449e7b9aec34d1b1c98dd7689fb8ec11"),
          from_hex("e221af44860018ab0856972e194cd934")};
}

Sample server_initial() {
  return {Cipher::kAes128Gcm,
          std::string(as_text(tls::InitialSecrets(as_bytes(kSampleId)).server)),
          from_hex("c1000000010008f067a5502a4262b50040750001"),
          1,
          from_hex("02000000000600405a020000560303eefce7f7b37ba1d1632e96677825ddf73988cfc79825df566dc5430b9a"
                   "045a1200130100002e00330024001d00209d3c940d89690b84d08a60993c144eca684d1081287c834d5311bc"
                   "f32bb9da1a002b00020304"),
          from_hex("cf000000010008f067a5502a4262b5004075c0d95a482cd0991cd25b0aac406a"),
          from_hex("3d20398c276456cbc42158407dd074ee")};
}

Sample short_header() {
  return {Cipher::kChaCha20Poly1305,
          from_hex("9ac312a7f877468ebe69422748ad00a15443f18203a07d6060f688f30f21632b"),
          from_hex("4200bff4"),
          654360564,
          "\1",
          from_hex("4cfe418965"),
          from_hex("5e5cd55c41f69080575d7999c25a5bfb")};
}

TEST(Protection, MakesAndOpensTheSamplePackets) {
  for (const Sample& sample : {client_initial(), server_initial(), short_header()}) {
    for (const tls::RecordOptions& options : every_way(sample.cipher)) {
      const tls::PacketCipher cipher(sample.cipher, options);
      SCOPED_TRACE(fmt::format("packet {} on {}", sample.number, name(cipher.kernel())));
      Protector protector(sample.cipher, options);
      const PacketKeys keys(cipher, as_bytes(sample.secret));
      protector.add(keys, sample.header, sample.number, sample.frames);
      const std::string packet = protector.flush();
      EXPECT_TRUE(packet.starts_with(sample.packet_start));
      EXPECT_TRUE(packet.ends_with(sample.packet_end));

      std::vector<uint8_t> outside_the_batch(packet.size());
      protector.seal(keys, sample.header, sample.number, sample.frames, outside_the_batch.data());
      EXPECT_EQ(as_text(outside_the_batch), packet);

      EXPECT_EQ(protector.open(keys, sample.header, sample.number, packet), sample.frames);
      EXPECT_FALSE(protector.open(keys, sample.header, sample.number + 1, packet));
      EXPECT_FALSE(
          protector.open(keys, sample.header, sample.number, packet.substr(0, sample.header.size() + 15)));
    }
  }
}

TEST(Protection, LetsAConnectionReadTheSampleHello) {
  const Sample sample = client_initial();
  for (const tls::RecordOptions& records : every_way(sample.cipher)) {
    tls::ServerOptions options = tls::fixture::options_with();
    options.records = records;
    const auto context = tls::fixture::serve(std::move(options));
    Link link(*context);
    link.deliver(
        Keys({sample.cipher, {}}, as_bytes(sample.secret)).seal(sample.header, sample.number, sample.frames));
    ASSERT_TRUE(link.connection);
    EXPECT_EQ(link.connection->handshake()->session().server_name, "example.com");
  }
}

TEST(Protection, TagsARetryAsTheSampleIs) {
  const auto has_its_tag = [](const std::string& retry, const crypto::Kernel& kernel) {
    const crypto::AeadKey key(kernel, as_bytes(from_hex("be0c690b9f66575a1d766b54e368c84e")));  // §5.8
    const std::string nonce = from_hex("461599d35d632bf2239825bb");
    const std::string pseudo_packet = '\x08' + kSampleId + retry.substr(0, retry.size() - crypto::kTagSize);
    std::array<uint8_t, crypto::kTagSize> tag{};
    key.seal(as_bytes(nonce).first<crypto::kNonceSize>(), as_bytes(pseudo_packet), {}, tag);
    return retry.ends_with(as_text(tag));
  };
  const std::string sample =
      from_hex("ff000000010008f067a5502a4262b5746f6b656e04a265ba2eff4d829058fb3f0f2496ba");
  const Issuer issuer(1);
  for (const tls::RecordOptions& options : every_way(Cipher::kAes128Gcm)) {
    const crypto::Kernel& kernel = tls::PacketCipher::initial(options).kernel();
    EXPECT_TRUE(has_its_tag(sample, kernel));
    const Reply ours = Gate(issuer).retry({.destination = as_bytes(kSampleId)}, endpoint(1), options, {});
    EXPECT_TRUE(has_its_tag(std::string(as_text(ours.datagram)), kernel));
  }
}

TEST(Protection, UpdatesKeysAsTheSampleDoes) {
  const Sample sample = short_header();
  const std::string updated = from_hex("1223504755036d556342ee9361d253421a826c9ecdf3c7148684b36b714881f9");
  for (const tls::RecordOptions& options : every_way(sample.cipher)) {
    const tls::PacketCipher cipher(sample.cipher, options);
    Protector protector(sample.cipher, options);
    PacketKeys in(cipher, as_bytes(updated));
    PacketKeys out(cipher, as_bytes(sample.secret));
    for (PacketKeys* keys : {&in, &out}) {
      protector.callbacks.delete_crypto_aead_ctx(protector.connection, &keys->packet, nullptr);
    }
    std::array<uint8_t, 32> in_secret{};
    std::array<uint8_t, 32> out_secret{};
    protector.callbacks.update_key(protector.connection, in_secret.data(), out_secret.data(), &in.packet,
                                   in.iv.data(), &out.packet, out.iv.data(), as_bytes(updated).data(),
                                   as_bytes(sample.secret).data(), updated.size(), nullptr);
    EXPECT_EQ(as_text(out_secret), updated);
    EXPECT_NE(in_secret, out_secret);

    Keys reference({sample.cipher, {}}, as_bytes(sample.secret));
    reference.update();
    protector.add(out, sample.header, 1, "out");
    EXPECT_EQ(protector.flush(), reference.seal(sample.header, 1, "out"));
    reference.update();
    EXPECT_EQ(protector.open(in, sample.header, 1, reference.seal(sample.header, 1, "in")), "in");
  }
}

TEST(Protection, GivesNgtcp2TheUsageLimits) {
  // RFC 9001 §6.6, as powers of two. ChaCha20 can seal as many packets as there are numbers.
  for (const auto& [cipher, sealed, forged] :
       {std::tuple(Cipher::kAes128Gcm, 23, 52), std::tuple(Cipher::kAes256Gcm, 23, 52),
        std::tuple(Cipher::kChaCha20Poly1305, 62, 36)}) {
    const Protector protector(cipher, {});
    EXPECT_EQ(protector.context().max_encryption, uint64_t{1} << sealed);
    EXPECT_EQ(protector.context().max_decryption_failure, uint64_t{1} << forged);
  }
}

TEST(Protection, LeavesPacketsToBoringSslUnderItsEngine) {
  for (const Cipher cipher : crypto::kCiphers) {
    EXPECT_EQ(name(tls::PacketCipher(cipher, {.engine = tls::Engine::kBoringSsl}).kernel()), "boringssl");
    EXPECT_EQ(&tls::PacketCipher(cipher, {}).kernel(), crypto::kernels(cipher).front());
  }
}

TEST(PacketBatch, EqualsOneByOneAcrossChangesOfKey) {
  std::mt19937 random(1);
  for (const Cipher cipher : crypto::kCiphers) {
    for (const tls::RecordOptions& options : every_way(cipher)) {
      Protector protector(cipher, options);
      std::optional<PacketKeys> keys;
      std::optional<Keys> reference;
      for (size_t count = 1; count <= PacketBatch::kMostDatagrams; ++count) {
        std::string expected;
        for (size_t number = 0; number < count; ++number) {
          if (!keys || random() % 30 == 0) {
            // ngtcp2 deletes a key while its packets still wait.
            if (keys)
              protector.callbacks.delete_crypto_aead_ctx(protector.connection, &keys->packet, nullptr);
            if (keys) keys->packet = {};
            const std::string secret(32, static_cast<char>(random()));
            keys.emplace(tls::PacketCipher(cipher, options), as_bytes(secret));
            reference.emplace(tls::PacketCipher(cipher, {.engine = tls::Engine::kBoringSsl}),
                              as_bytes(secret));
          }
          const size_t number_size = 1 + random() % 4;
          const char form = random() % 10 == 0 ? '\xe0' : '\x40';
          const std::string header =
              static_cast<char>(form + number_size - 1) + std::string(random() % 21 + number_size, 'h');
          const size_t most = PacketBatch::kLargestDatagram - header.size() - crypto::kTagSize;
          const std::string frames(std::min(most, 3 + random() % 2500), static_cast<char>(number));
          protector.add(*keys, header, number, frames);
          expected += reference->seal(header, number, frames);
        }
        EXPECT_EQ(protector.batch.full(), count == PacketBatch::kMostDatagrams);
        ASSERT_TRUE(protector.flush() == expected) << name(cipher) << ", " << count << " packets";
      }
    }
  }
}

TEST(PacketBatch, SealsEachPacketWithItsOwnKey) {
  Protector protector(Cipher::kAes128Gcm, {});
  const tls::PacketCipher cipher(Cipher::kAes128Gcm, {});
  const std::string secrets[] = {std::string(32, 'a'), std::string(32, 'b')};
  const PacketKeys keys[] = {{cipher, as_bytes(secrets[0])}, {cipher, as_bytes(secrets[1])}};
  std::string expected;
  for (const int which : {0, 0, 1, 1, 0}) {
    protector.add(keys[which], "@n", expected.size(), "frames");
    expected += Keys(cipher, as_bytes(secrets[which])).seal("@n", expected.size(), "frames");
  }
  EXPECT_EQ(protector.flush(), expected);
}

TEST(PacketBatch, EndsARunAtAChangeOfSizeOrPathAndAtAProbe) {
  PacketBatch batch;
  const Path here{endpoint(100), endpoint(1)};
  const Path there{endpoint(100), endpoint(2)};
  for (const size_t size : {1200, 1200, 50, 50, 50, 1200}) batch.add(here, size, false);
  batch.add(there, 1200, false);
  batch.add(there, 1200, true);
  batch.add(there, 1200, false);
  Wire wire;
  batch.flush(wire);
  batch.flush(wire);
  const decltype(wire.runs) expected = {{2450, 1200}, {100, 50},    {1200, 1200},
                                        {1200, 1200}, {1200, 1200}, {1200, 1200}};
  EXPECT_EQ(wire.runs, expected);
}

}  // namespace
}  // namespace twostep::quic::rig
