// Random input almost never fills a limb with ones or lands next to the modulus, so these inputs are built
// to.

#include <algorithm>
#include <array>

#include <openssl/bn.h>
#include <openssl/chacha.h>

#include "crypto/support.h"
#include "emulated.h"

namespace twostep::crypto {
namespace {

using Number = bssl::UniquePtr<BIGNUM>;
using Tag = std::array<uint8_t, 16>;

/// 2 to the power `bit`, plus `offset`.
Number near_power(int bit, int offset) {
  Number n(BN_new());
  BN_set_bit(n.get(), bit);
  offset < 0 ? BN_sub_word(n.get(), -offset) : BN_add_word(n.get(), offset);
  return n;
}

/// Values on either side of each boundary between limbs in any radix, of the modulus, and of 2¹³⁰.
std::vector<Number> edge_values() {
  std::vector<Number> values;
  for (const int bit : {3, 26, 44, 52, 64, 78, 88, 104, 128, 129, 130}) {
    for (int offset = -8; offset <= 5; ++offset) values.push_back(near_power(bit, offset));
  }
  return values;
}

/// Poly1305 in plain modular arithmetic, which also runs backwards. BoringSSL's stand-alone CRYPTO_poly1305
/// is no oracle here: on x86-64 it gives a wrong tag for some of these inputs. Its AEAD does not.
class Model {
 public:
  explicit Model(View key) : s_(BN_le2bn(&key[16], 16, nullptr)) {
    Bytes r(key.begin(), key.begin() + 16);
    for (const size_t i : {3, 7, 11, 15}) r[i] &= 0x0f;
    for (const size_t i : {4, 8, 12}) r[i] &= 0xfc;
    r_.reset(BN_le2bn(r.data(), r.size(), nullptr));
  }

  Tag mac(View blocks) {
    const Number h(BN_new());
    for (size_t at = 0; at < blocks.size(); at += 16) absorb(h.get(), &blocks[at]);
    BN_add(h.get(), h.get(), s_.get());
    BN_mask_bits(h.get(), 128);
    Tag tag;
    BN_bn2le_padded(tag.data(), tag.size(), h.get());
    return tag;
  }

  /// Rewrites the two blocks before `end` so that the accumulator is `target` after all `blocks`.
  void steer(std::span<uint8_t> blocks, size_t end, const BIGNUM* target, Noise& noise) {
    const Number before(BN_new()), wanted(BN_dup(target));
    for (size_t at = 0; at < end - 32; at += 16) absorb(before.get(), &blocks[at]);
    for (size_t at = blocks.size(); at > end; at -= 16) retract(wanted.get(), &blocks[at - 16]);
    retract(wanted.get(), Tag{}.data());
    // The last block is then determined, and fits 128 bits one time in four.
    for (const Number last(BN_new());;) {
      std::ranges::copy(noise.bytes(16), &blocks[end - 32]);
      BN_copy(last.get(), before.get());
      absorb(last.get(), &blocks[end - 32]);
      BN_mod_sub(last.get(), wanted.get(), last.get(), p_.get(), context_.get());
      if (BN_bn2le_padded(&blocks[end - 16], 16, last.get())) return;
    }
  }

 private:
  static Number padded(const uint8_t* block) {
    Number n(BN_le2bn(block, 16, nullptr));
    BN_set_bit(n.get(), 128);
    return n;
  }

  void absorb(BIGNUM* h, const uint8_t* block) {
    BN_add(h, h, padded(block).get());
    BN_mod_mul(h, h, r_.get(), p_.get(), context_.get());
  }

  void retract(BIGNUM* h, const uint8_t* block) {
    const Number inverse(BN_mod_inverse(nullptr, r_.get(), p_.get(), context_.get()));
    BN_mod_mul(h, h, inverse.get(), p_.get(), context_.get());
    BN_mod_sub(h, h, padded(block).get(), p_.get(), context_.get());
  }

  bssl::UniquePtr<BN_CTX> context_{BN_CTX_new()};
  Number p_ = near_power(130, -5), r_, s_;
};

Tag reference_mac(View key, View blocks) { return Model(key).mac(blocks); }

class Poly1305 : public testing::TestWithParam<Poly1305Variant> {
 protected:
  void SetUp() override {
    if ((GetParam().needs & ~cpu_features()) != 0) GTEST_SKIP() << "this CPU has no kernel";
  }

  static Tag mac(View key, View blocks) {
    Tag tag;
    GetParam().mac(key.data(), blocks, tag.data());
    return tag;
  }

  /// Runs of ones and zeros, which make long carries likely.
  Bytes runs(size_t size) {
    Bytes bytes;
    while (bytes.size() < size) bytes.insert(bytes.end(), 1 + noise_.below(24), noise_.below(3) ? 0xff : 0);
    bytes.resize(size);
    bytes[noise_.below(size)] ^= static_cast<uint8_t>(noise_.below(8));
    return bytes;
  }

  Noise noise_;
};

TEST_P(Poly1305, GivesTheKnownAnswersOnWholeBlocks) {
  const std::vector<KnownAnswer> answers = known_answers("poly1305");
  if (answers.empty()) GTEST_SKIP() << "../shared/data/aead.json is absent";
  size_t checked = 0;
  for (const KnownAnswer& answer : answers) {
    if (answer.plaintext.size() % 16 != 0) continue;  // The AEAD pads everything that it hashes.
    const Tag tag = mac(answer.key, answer.plaintext);
    EXPECT_EQ(Bytes(tag.begin(), tag.end()), answer.tag) << answer.source;
    ++checked;
  }
  EXPECT_GT(checked, 0U);
}

TEST_P(Poly1305, SurvivesTheLargestKeyAndBlocks) {
  const Bytes ones(4096, 0xff);
  for (size_t size = 0; size <= ones.size(); size += 16) {
    ASSERT_EQ(mac(ones, View(ones).first(size)), reference_mac(ones, View(ones).first(size))) << size;
  }
}

TEST_P(Poly1305, CarriesThroughRunsOfOnes) {
  for (int i = 0; i < 6000; ++i) {
    const Bytes key = runs(32), blocks = runs(16 + 16 * noise_.below(i % 4 ? 4 : 100));
    ASSERT_EQ(mac(key, blocks), reference_mac(key, blocks)) << i;
  }
}

TEST_P(Poly1305, ReducesAnAccumulatorNextToEachBoundary) {
  for (const Number& target : edge_values()) {
    for (const size_t size : {32, 384, 1200}) {
      Bytes key = runs(32), blocks = runs(size);
      std::ranges::copy(noise_.bytes(16), key.begin());
      Model(key).steer(blocks, size, target.get(), noise_);
      ASSERT_EQ(mac(key, blocks), reference_mac(key, blocks));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Poly1305, testing::ValuesIn(kPoly1305Variants),
                         [](const auto& each) { return each.param.name; });

TEST(Poly1305Model, SteersToItsTarget) {
  Noise noise;
  Bytes key(32), blocks(96);
  std::ranges::copy(noise.bytes(16), key.begin());
  Model(key).steer(blocks, 64, near_power(130, -2).get(), noise);
  EXPECT_EQ(reference_mac(key, blocks), Tag{3});
}

/// The same edges through whole kernels, where only the ciphertext can be chosen.
class ChaChaCarries : public KernelTest {
 protected:
  void expect_agreement(Nonce nonce, View ciphertext) {
    Bytes text(ciphertext.size()), sealed(text.size() + kTagSize);
    CRYPTO_chacha_20(text.data(), ciphertext.data(), text.size(), key_bytes_.data(), nonce.data(), 1);
    key_.seal(nonce, {}, text, sealed);
    EXPECT_EQ(sealed, reference_seal(kernel_.cipher, key_bytes_, nonce, {}, text));
    EXPECT_TRUE(key_.open(nonce, {}, sealed, text));
  }
};

TEST_P(ChaChaCarries, HashesCiphertextOfAllOnes) {
  for (size_t size = 16; size <= 2400; size += 16) expect_agreement(noise_.nonce(), Bytes(size, 0xff));
}

TEST_P(ChaChaCarries, ReducesAnAccumulatorNextToEachBoundary) {
  for (const Number& target : edge_values()) {
    for (const size_t size : {32, 384, 1200}) {
      const Nonce nonce = noise_.nonce();
      Bytes one_time_key(32), hashed(size, 0xff);
      CRYPTO_chacha_20(one_time_key.data(), one_time_key.data(), 32, key_bytes_.data(), nonce.data(), 0);
      hashed.resize(size + 16);  // The block of lengths.
      hashed[size + 8] = static_cast<uint8_t>(size);
      hashed[size + 9] = static_cast<uint8_t>(size >> 8);
      // Steer the accumulator after the lengths, or just before them.
      const auto steered = std::span(hashed).first(noise_.below(2) ? size + 16 : size);
      Model(one_time_key).steer(steered, size, target.get(), noise_);
      expect_agreement(nonce, View(hashed).first(size));
    }
  }
}

std::vector<const Kernel*> chacha_kernels() {
  std::vector<const Kernel*> all = every_kernel();
  std::erase_if(all, [](const Kernel* kernel) { return kernel->cipher != Cipher::kChaCha20Poly1305; });
  return all;
}

INSTANTIATE_TEST_SUITE_P(, ChaChaCarries, testing::ValuesIn(chacha_kernels()), kernel_label);

}  // namespace
}  // namespace twostep::crypto
