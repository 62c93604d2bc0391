#include "crypto/header_key.h"

#include <algorithm>
#include <type_traits>

#include "crypto/support.h"

namespace twostep::crypto {
namespace {

static_assert(sizeof(HeaderKey) <= 256, "every idle QUIC connection holds two");
static_assert(!std::is_copy_constructible_v<HeaderKey> && !std::is_copy_assignable_v<HeaderKey>);

using Samples = std::vector<const uint8_t*>;
using Masks = std::vector<Mask>;

class HeaderMask : public KernelTest {
 protected:
  /// Masks `samples` with a random key, together and one by one. A spare mask must stay as it was.
  void expect_agreement(const Samples& samples) {
    const View key_bytes = noise_.bytes(key_size(kernel_.cipher));
    const HeaderKey key(kernel_, key_bytes), oracle(boringssl_kernel(kernel_.cipher), key_bytes);
    Masks together(samples.size() + 1, {1, 2, 3, 4, 5}), singly = together, expected = together;
    key.mask(samples, together);
    for (size_t i = 0; i < samples.size(); ++i) {
      singly[i] = key.mask(Sample(samples[i], kSampleSize));
      expected[i] = oracle.mask(Sample(samples[i], kSampleSize));
    }
    EXPECT_EQ(together, expected) << samples.size() << " samples";
    EXPECT_EQ(singly, expected);
  }
};

TEST_P(HeaderMask, GivesTheKnownAnswers) {
  const struct {
    const char* source;
    Cipher cipher;
    const char *key, *sample, *mask;
  } answers[] = {
      {"RFC 9001 A.2", Cipher::kAes128Gcm, "9f50449e04a0e810283a1e9933adedd2",
       "d1b1c98dd7689fb8ec11d242b123dc9b", "437b9aec36"},
      {"RFC 9001 A.3", Cipher::kAes128Gcm, "c206b8d9b9f0f37644430b490eeaa314",
       "2cd0991cd25b0aac406a5816b6394100", "2ec0d8356a"},
      {"RFC 9001 A.5", Cipher::kChaCha20Poly1305,
       "25a282b9e82f06f21f488917a4fc8f1b73573685608597d0efcb076b0ab7a7a4", "5e5cd55c41f69080575d7999c25a5bfb",
       "aefefe7d03"},
      // RFC 9001 has no example for AES-256.
      {"FIPS 197 C.3", Cipher::kAes256Gcm, "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f",
       "00112233445566778899aabbccddeeff", "8ea2b7ca51"},
  };
  for (const auto& answer : answers) {
    if (answer.cipher != kernel_.cipher) continue;
    const HeaderKey key(kernel_, from_hex(answer.key));
    const Bytes sample = from_hex(answer.sample);
    const Mask mask = key.mask(Sample(sample));
    EXPECT_EQ(Bytes(mask.begin(), mask.end()), from_hex(answer.mask)) << answer.source;
    Masks masks(31);
    key.mask(Samples(masks.size(), sample.data()), masks);
    EXPECT_EQ(masks, Masks(masks.size(), mask)) << answer.source;
  }
}

TEST_P(HeaderMask, EqualsBoringSslAtEveryCount) {
  for (size_t count = 0; count <= 130 && !HasFailure(); ++count) {
    Samples samples(count);
    std::ranges::generate(samples, [&] { return noise_.bytes(kSampleSize).data(); });
    expect_agreement(samples);
  }
}

// A peer chooses ChaCha20's counter, and nothing may carry from it into the nonce or another lane.
TEST_P(HeaderMask, EqualsBoringSslAtTheLastCounter) {
  const Bytes ones(kSampleSize, 0xff), zeros(kSampleSize);
  Samples samples;
  while (samples.size() < 33 && !HasFailure()) {
    samples.push_back(samples.size() % 3 == 2 ? zeros.data() : ones.data());
    expect_agreement(samples);
  }
}

TEST_P(HeaderMask, TouchesNothingOutsideItsBuffers) {
  Fenced key_page, sample_page, pointer_page, mask_page;
  for (const bool at_end : {false, true}) {
    const HeaderKey key(kernel_, key_page.copy(key_bytes_, at_end));
    const Sample sample(sample_page.copy(noise_.bytes(kSampleSize), at_end));
    const Mask expected = key.mask(sample);
    for (size_t count = 0; count <= 64; ++count) {
      const std::span samples = pointer_page.buffer<const uint8_t*>(count, at_end);
      const std::span masks = mask_page.buffer<Mask>(count, at_end);
      std::ranges::fill(samples, sample.data());
      std::ranges::fill(masks, Mask{});
      key.mask(samples, masks);
      ASSERT_EQ(Masks(masks.begin(), masks.end()), Masks(count, expected));
    }
  }
}

TEST_P(HeaderMask, WipesItsKey) {
  alignas(HeaderKey) uint8_t storage[sizeof(HeaderKey)];
  (new (storage) HeaderKey(kernel_, key_bytes_))->~HeaderKey();
  EXPECT_EQ(Bytes(storage, storage + HeaderKey::kStateSize), Bytes(HeaderKey::kStateSize));
}

INSTANTIATE_TEST_SUITE_P(, HeaderMask, testing::ValuesIn(every_kernel()), kernel_label);

TEST(HeaderMaskDeathTest, AbortsOnAWrongSize) {
  const Kernel& kernel = *kernels(Cipher::kAes128Gcm).front();
  const Bytes sample(kSampleSize);
  const HeaderKey key(kernel, Bytes(16));
  Masks masks(2);
  EXPECT_DEATH(HeaderKey(kernel, Bytes(32)), "");
  EXPECT_DEATH(key.mask(Samples(3, sample.data()), masks), "");
}

}  // namespace
}  // namespace twostep::crypto
