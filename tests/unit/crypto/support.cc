#include "crypto/support.h"

#include <algorithm>
#include <fstream>

#include <nlohmann/json.hpp>

#include "emulated.h"

namespace twostep::crypto {

View Noise::bytes(size_t size) {
  static const Bytes pool = [] {
    Bytes bytes(3 << 19);
    std::ranges::generate(bytes, [next = std::mt19937()]() mutable { return static_cast<uint8_t>(next()); });
    return bytes;
  }();
  return View(pool).subspan(below(pool.size() - size), size);
}

Bytes from_hex(const std::string& hex) {
  Bytes bytes(hex.size() / 2);
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<uint8_t>(std::stoi(hex.substr(2 * i, 2), nullptr, 16));
  }
  return bytes;
}

Bytes reference_seal(Cipher cipher, View key, Nonce nonce, View aad, View plaintext) {
  const EVP_AEAD* aeads[] = {EVP_aead_aes_128_gcm(), EVP_aead_aes_256_gcm(), EVP_aead_chacha20_poly1305()};
  const bssl::UniquePtr<EVP_AEAD_CTX> context(
      EVP_AEAD_CTX_new(aeads[static_cast<size_t>(cipher)], key.data(), key.size(), kTagSize));
  Bytes sealed(plaintext.size() + kTagSize);
  size_t written = 0;
  EXPECT_TRUE(EVP_AEAD_CTX_seal(context.get(), sealed.data(), &written, sealed.size(), nonce.data(),
                                nonce.size(), plaintext.data(), plaintext.size(), aad.data(), aad.size()));
  return sealed;
}

std::vector<KnownAnswer> known_answers(std::string_view algorithm) {
  static const nlohmann::json entries = [] {
    std::ifstream file(TWOSTEP_SOURCE_DIR "/../shared/data/aead.json");
    return file ? nlohmann::json::parse(file) : nlohmann::json::array();
  }();
  std::vector<KnownAnswer> answers;
  for (const nlohmann::json& entry : entries) {
    if (entry.at("algorithm").get<std::string>() != algorithm) continue;
    const auto field = [&](const char* name) { return from_hex(entry.value(name, "")); };
    answers.push_back({field("key"), field("nonce"), field("aad"), field("plaintext"), field("ciphertext"),
                       field("tag"), entry.at("source")});
  }
  EXPECT_EQ(answers.empty(), entries.empty()) << "no vectors for " << algorithm;
  return answers;
}

std::vector<const Kernel*> every_kernel() {
  std::vector<const Kernel*> all = kernels_under_test();
  for (const Cipher cipher : kCiphers) all.push_back(&boringssl_kernel(cipher));
  return all;
}

std::string kernel_label(const testing::TestParamInfo<const Kernel*>& info) {
  std::string label = std::string(name(info.param->cipher)) + "_" + info.param->name;
  std::ranges::replace(label, '-', '_');
  return label;
}

}  // namespace twostep::crypto
