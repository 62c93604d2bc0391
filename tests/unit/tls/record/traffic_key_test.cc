#include "tls/record/traffic_key.h"

#include <fstream>
#include <new>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

namespace twostep::tls {
namespace {

std::vector<uint8_t> from_hex(const std::string& hex) {
  std::vector<uint8_t> bytes;
  for (size_t i = 0; i < hex.size(); i += 2) {
    bytes.push_back(static_cast<uint8_t>(std::stoi(hex.substr(i, 2), nullptr, 16)));
  }
  return bytes;
}

void check_record(const nlohmann::json& vector, crypto::Cipher cipher, const crypto::Kernel& kernel) {
  SCOPED_TRACE(vector["name"].get<std::string>() + " on " + std::string(crypto::name(kernel)));
  const auto secret = from_hex(vector["traffic_secret"]);
  const auto plaintext = from_hex(vector["plaintext"]);
  const auto record = from_hex(vector["record"]);
  const auto type = static_cast<ContentType>(vector["content_type"].get<int>());
  const KeyMaterial material{cipher, kernel, vector["seq"], secret};

  Buffer sealed;
  TrafficKey(material).seal(type, plaintext, sealed);
  EXPECT_EQ(as_text(sealed.bytes()), as_text(record));

  TrafficKey reader(material);
  std::vector<uint8_t> room(record.size());
  const auto opened = reader.open(record, room);
  ASSERT_TRUE(opened);
  EXPECT_EQ(opened->type, type);
  EXPECT_EQ(as_text(opened->content), as_text(plaintext));
  EXPECT_FALSE(reader.open(record, room)) << "a replay was accepted";
}

TEST(TrafficKey, ReproducesPublishedRecordsOnEveryKernel) {
  std::ifstream file(TWOSTEP_SOURCE_DIR "/../shared/data/records.json");
  if (!file) GTEST_SKIP() << "../shared/data is absent";
  size_t checked = 0;
  const auto vectors = nlohmann::json::parse(file);
  for (const auto& vector : vectors) {
    for (const crypto::Cipher cipher : crypto::kCiphers) {
      if (crypto::name(cipher) != vector["algorithm"].get<std::string>()) continue;
      for (const crypto::Kernel* kernel : crypto::kernels(cipher)) check_record(vector, cipher, *kernel);
      ++checked;
    }
  }
  EXPECT_EQ(checked, vectors.size());
}

TEST(TrafficKey, EveryByteOfTheSequenceNumberReachesTheNonce) {
  const std::array<uint8_t, 16> key{};
  const std::array<uint8_t, 4> iv{};
  const auto cipher = crypto::Cipher::kAes128Gcm;
  TrafficKey writer({cipher, *crypto::kernels(cipher).front(), 0x01020304'ffffffff, {}, key, iv});
  for (const char* nonce : {"01020304ffffffff", "0102030500000000"}) {
    Buffer record;
    writer.seal(ContentType::kApplicationData, as_bytes("x"), record);
    EXPECT_EQ(as_text(record.bytes().subspan(kRecordHeaderSize, 8)), as_text(from_hex(nonce)));
  }
}

TEST(TrafficKey, LeavesNoSecretKeyOrIvBehind) {
  // RFC 8448 §3: the server's handshake traffic secret, and what follows from it.
  const auto secret = from_hex("b67b7d690cc16c4e75e54213cb2d37b4e9c912bcded9105d42befd59d391ad38");
  const auto key = from_hex("3fce516009c21727d0f2e4e86ee403bc");
  const auto iv = from_hex("5d313eb2671276ee13000b30");
  const auto cipher = crypto::Cipher::kAes128Gcm;
  alignas(TrafficKey) std::array<uint8_t, sizeof(TrafficKey)> memory{};
  const auto holds = [&](Bytes part) {
    return as_text(memory).find(as_text(part)) != std::string_view::npos;
  };

  const auto* traffic_key =
      new (memory.data()) TrafficKey({cipher, *crypto::kernels(cipher).front(), 0, secret});
  for (const auto& part : {secret, key, iv}) EXPECT_TRUE(holds(part)) << part.size();
  traffic_key->~TrafficKey();
  for (const auto& part : {secret, key, iv}) {
    EXPECT_FALSE(holds(Bytes(part).first(6)) || holds(Bytes(part).last(6))) << part.size();
  }
}

}  // namespace
}  // namespace twostep::tls
