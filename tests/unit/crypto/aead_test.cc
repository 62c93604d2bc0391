#include <algorithm>
#include <cstring>

#include <openssl/err.h>

#include "crypto/support.h"

namespace twostep::crypto {
namespace {

bool same(View a, View b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

std::vector<size_t> every_size() {
  std::vector<size_t> sizes;
  for (size_t size = 0; size <= 2200; ++size) sizes.push_back(size);
  for (size_t size = 16384 - 130; size <= 16384 + 257; ++size) sizes.push_back(size);
  return sizes;
}

class Aead : public KernelTest {
 protected:
  /// Seals a random record both ways and opens it, from `in` to `out`, which may be the same. They must have
  /// room for a tag, and the byte after whatever is written must stay as it was.
  testing::AssertionResult agrees(size_t size, size_t aad_size, uint8_t* in, uint8_t* out) {
    const View key_bytes = noise_.bytes(key_size(kernel_.cipher));
    const AeadKey key(kernel_, key_bytes);
    const Nonce nonce = noise_.nonce();
    const View aad = noise_.bytes(aad_size), text = noise_.bytes(size);
    const Bytes expected = reference_seal(kernel_.cipher, key_bytes, nonce, aad, text);
    const auto produces = [&](View input, View output, auto operation) {
      std::memset(out, 0xee, expected.size() + 1);
      std::ranges::copy(input, in);
      const uint8_t after = out[output.size()];
      operation(View(in, input.size()), Span(out, output.size()));
      return same({out, output.size()}, output) && out[output.size()] == after;
    };
    const auto seal = [&](View from, Span to) { key.seal(nonce, aad, from, to); };
    const auto seal_suffix = [&](View from, Span to) { key.seal(nonce, aad, from, text.back(), to); };
    const auto open = [&](View from, Span to) { EXPECT_TRUE(key.open(nonce, aad, from, to)); };

    const char* wrong = nullptr;
    if (!produces(expected, text, open)) wrong = "open";
    if (size > 0 && !produces(text.first(size - 1), expected, seal_suffix)) wrong = "seal with a suffix";
    if (!produces(text, expected, seal)) wrong = "seal";
    if (!wrong) return testing::AssertionSuccess();
    return testing::AssertionFailure() << wrong << " of " << size << " bytes with " << aad_size << " of AAD";
  }

  Bytes first_ = Bytes(1 << 15), second_ = Bytes(1 << 15);
};

TEST_P(Aead, PassesTheSelfTest) { EXPECT_TRUE(passes_self_test(kernel_)); }

TEST_P(Aead, GivesTheKnownAnswers) {
  const std::vector<KnownAnswer> answers = known_answers(name(kernel_.cipher));
  if (answers.empty()) GTEST_SKIP() << "../shared/data/aead.json is absent";
  for (const KnownAnswer& answer : answers) {
    ASSERT_EQ(answer.nonce.size(), kNonceSize) << answer.source;
    const AeadKey key(kernel_, answer.key);
    Bytes expected = answer.ciphertext;
    expected.insert(expected.end(), answer.tag.begin(), answer.tag.end());
    Bytes sealed(expected.size()), opened(answer.plaintext.size());
    key.seal(Nonce(answer.nonce), answer.aad, answer.plaintext, sealed);
    EXPECT_EQ(sealed, expected) << answer.source;
    EXPECT_TRUE(key.open(Nonce(answer.nonce), answer.aad, expected, opened)) << answer.source;
    EXPECT_EQ(opened, answer.plaintext) << answer.source;
  }
}

TEST_P(Aead, EqualsBoringSslAtEveryLength) {
  for (const size_t size : every_size()) {
    ASSERT_TRUE(agrees(size, 13, &first_[noise_.below(64)], &second_[noise_.below(64)]));
  }
}

TEST_P(Aead, EqualsBoringSslAtEveryLengthInPlace) {
  for (const size_t size : every_size()) {
    uint8_t* const buffer = &first_[noise_.below(64)];
    ASSERT_TRUE(agrees(size, 5, buffer, buffer));
  }
}

TEST_P(Aead, EqualsBoringSslAtEveryPairOfAlignments) {
  for (size_t i = 0; i < 64 * 64; ++i) {
    ASSERT_TRUE(agrees(noise_.below(1400), 5, &first_[i / 64], &second_[i % 64]));
  }
}

TEST_P(Aead, EqualsBoringSslAtEveryLengthOfAad) {
  for (size_t aad_size = 0; aad_size <= 300; ++aad_size) {
    for (const size_t size : {0, 1, 100, 700})
      ASSERT_TRUE(agrees(size, aad_size, first_.data(), second_.data()));
  }
}

// GCM's counter carries into its second byte after 4,064 bytes and into its third 32 bytes short of 1 MiB.
// ChaCha20's first carry comes after 16,320 bytes, which the sizes around 16 KiB cross.
TEST_P(Aead, CarriesBetweenCounterBytes) {
  Bytes buffer((1 << 20) + 1024);
  for (size_t size = 4064 - 20; size < 4064 + 300; ++size) {
    ASSERT_TRUE(agrees(size, 5, buffer.data(), buffer.data()));
  }
  for (const size_t size : {(1 << 20) - 31, (1 << 20) + 600}) {
    ASSERT_TRUE(agrees(size, 5, buffer.data(), buffer.data()));
  }
}

TEST_P(Aead, SealsARunAsItWouldEachRecord) {
  for (size_t count = 0; count <= 50; ++count) {
    Bytes wire(count * 2300), expected;
    std::vector<SealRequest> run;
    for (size_t i = 0; i < count; ++i) {
      const Nonce nonce = noise_.nonce();
      const View aad = noise_.bytes(noise_.below(20)),
                 text = noise_.bytes(1 + noise_.below(i % 2 ? 2200 : 100));
      const Span out = Span(wire).subspan(expected.size(), text.size() + kTagSize);
      SealRequest& request = run.emplace_back(SealRequest{nonce.data(), aad, text, std::nullopt, out});
      if (noise_.below(2)) request.plaintext = View(out.data(), std::ranges::copy(text, out.data()).out);
      if (noise_.below(2))
        request.plaintext = request.plaintext.first(text.size() - 1), request.suffix = text.back();
      const Bytes sealed = reference_seal(kernel_.cipher, key_bytes_, nonce, aad, text);
      expected.insert(expected.end(), sealed.begin(), sealed.end());
    }
    key_.seal(run);
    expected.resize(wire.size());
    ASSERT_TRUE(same(wire, expected)) << count << " records";
  }
}

TEST_P(Aead, SealsAPrefixAsIfItWereJoined) {
  Fenced first, second, output;
  for (size_t size = 0; size < 4200; size += 1 + noise_.below(8)) {
    const Nonce nonce = noise_.nonce();
    const View aad = noise_.bytes(5), text = noise_.bytes(size + 1);
    const size_t cut = std::min(size, noise_.below(80));
    const bool at_end = noise_.below(2), has_suffix = noise_.below(2);
    const Span out = output.buffer(text.size() + kTagSize, at_end);
    const SealRequest request{nonce.data(),
                              aad,
                              second.copy(text.first(size + !has_suffix).subspan(cut), at_end),
                              has_suffix ? std::optional(text.back()) : std::nullopt,
                              out,
                              first.copy(text.first(cut), at_end)};
    key_.seal({&request, 1});
    ASSERT_TRUE(same(out, reference_seal(kernel_.cipher, key_bytes_, nonce, aad, text)))
        << cut << " of " << size;
  }
}

// A GSO batch: packets of one size and a shorter last, end to end. Each header is its packet's AAD, and lies
// right behind the previous tag, where a store that spilled over would change it.
TEST_P(Aead, SealsAndOpensPacketsInPlace) {
  Fenced page;
  for (size_t header_size = 1; header_size <= 64; ++header_size) {
    const size_t count = header_size % 45 + 1, packet_size = 1200 + noise_.below(253);
    const size_t last_size = header_size + kTagSize + noise_.below(header_size % 2 ? 40 : 1100);
    const Span wire = page.buffer((count - 1) * packet_size + last_size, true);
    Bytes expected;
    std::vector<SealRequest> run;
    std::vector<View> texts;
    for (size_t i = 0; i < count; ++i) {
      const Span packet = wire.subspan(i * packet_size, i + 1 < count ? packet_size : last_size);
      const View plain = noise_.bytes(packet.size() - kTagSize), header = plain.first(header_size);
      const View text = texts.emplace_back(plain.subspan(header_size));
      const Nonce nonce = noise_.nonce();
      std::ranges::copy(plain, packet.begin());
      run.push_back({nonce.data(), packet.first(header_size), packet.subspan(header_size, text.size()),
                     std::nullopt, packet.subspan(header_size)});
      const Bytes sealed = reference_seal(kernel_.cipher, key_bytes_, nonce, header, text);
      expected.insert(expected.end(), header.begin(), header.end());
      expected.insert(expected.end(), sealed.begin(), sealed.end());
    }
    key_.seal(run);
    ASSERT_TRUE(same(wire, expected)) << header_size << " bytes of header";
    for (size_t i = 0; i < count; ++i) {
      const Span text = run[i].out.first(texts[i].size());
      ASSERT_TRUE(key_.open(Nonce(run[i].nonce, kNonceSize), run[i].aad, run[i].out, text));
      ASSERT_TRUE(same(text, texts[i])) << header_size << " bytes of header, packet " << i;
    }
  }
}

TEST_P(Aead, TouchesNothingOutsideItsBuffers) {
  Fenced key_page, nonce_page, aad_page, text_page, sealed_page;
  for (const bool at_end : {false, true}) {
    const AeadKey key(kernel_, key_page.copy(key_bytes_, at_end));
    const Nonce nonce(nonce_page.copy(noise_.nonce(), at_end));
    for (const size_t size : every_size()) {
      const View aad = aad_page.copy(noise_.bytes(size % 35), at_end);
      const Span text = text_page.copy(noise_.bytes(size), at_end);
      key.seal(nonce, aad, text, 23, sealed_page.buffer(size + 1 + kTagSize, at_end));
      const Span sealed = sealed_page.buffer(size + kTagSize, at_end);
      key.seal(nonce, aad, text, sealed);
      ASSERT_TRUE(key.open(nonce, aad, sealed, text)) << size;
    }
  }
}

TEST_P(Aead, RefusesAnyFlippedBitAndLeavesNoPlaintext) {
  for (const size_t size : {0, 1, 16, 63, 257, 1100}) {
    // Nonce, AAD, ciphertext and tag lie in one buffer, so that one loop flips them all.
    constexpr size_t kAadSize = 25, kHead = kNonceSize + kAadSize;
    const View start = noise_.bytes(kHead + size + kTagSize);
    Bytes record(start.begin(), start.end());
    const Nonce nonce = View(record).first<kNonceSize>();
    const View aad = View(record).subspan(kNonceSize, kAadSize);
    const Span sealed = Span(record).subspan(kHead), text = sealed.first(size);
    key_.seal(nonce, aad, text, sealed);
    const Bytes genuine = record, zeros(size);
    for (size_t bit = 0; bit < 8 * record.size(); ++bit) {
      record[bit / 8] ^= static_cast<uint8_t>(1 << bit % 8);
      const Span out = bit / 8 % 2 == bit % 2 ? text : Span(first_).first(size);
      ASSERT_FALSE(key_.open(nonce, aad, sealed, out)) << "bit " << bit << " with " << size << " bytes";
      ASSERT_TRUE(same(out, zeros)) << "bit " << bit << " with " << size << " bytes";
      std::ranges::copy(genuine, record.begin());
    }
    EXPECT_TRUE(key_.open(nonce, aad, sealed, text));
  }
  EXPECT_EQ(ERR_peek_error(), 0U);
}

TEST_P(Aead, RefusesInputShorterThanATag) {
  for (size_t size = 0; size < kTagSize; ++size)
    EXPECT_FALSE(key_.open(noise_.nonce(), {}, noise_.bytes(size), {}));
}

TEST_P(Aead, WipesItsKey) {
  alignas(AeadKey) uint8_t storage[sizeof(AeadKey)];
  (new (storage) AeadKey(kernel_, key_bytes_))->~AeadKey();
  EXPECT_TRUE(same({storage, AeadKey::kStateSize}, Bytes(AeadKey::kStateSize)));
}

INSTANTIATE_TEST_SUITE_P(, Aead, testing::ValuesIn(every_kernel()), kernel_label);

TEST(AeadDeathTest, AbortsOnAWrongSize) {
  const Kernel& kernel = *kernels(Cipher::kAes128Gcm).front();
  const Bytes nonce(kNonceSize), text(20);
  const AeadKey key(kernel, Bytes(16));
  Bytes out(text.size() + kTagSize);
  EXPECT_DEATH(AeadKey(kernel, Bytes(32)), "");
  EXPECT_DEATH(key.seal(Nonce(nonce), {}, text, Span(out).subspan(1)), "");
  EXPECT_DEATH(key.seal(Nonce(nonce), {}, text, 23, out), "");
  EXPECT_DEATH(static_cast<void>(key.open(Nonce(nonce), {}, text, Span(out).first(3))), "");
}

}  // namespace
}  // namespace twostep::crypto
