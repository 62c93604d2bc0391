#include "tls/record/traffic_key.h"

#include <fstream>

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

}  // namespace
}  // namespace twostep::tls
