#include "compression/encoder.h"

#include <malloc.h>

#include <gtest/gtest.h>

#include "compression/bodies.h"

namespace twostep::compression {
namespace {

class Encoders : public testing::TestWithParam<Coding> {
 protected:
  metrics::Registry registry_;
  EncoderPool pool_{registry_};
};

INSTANTIATE_TEST_SUITE_P(, Encoders, testing::ValuesIn(kCodings),
                         [](const auto& each) { return std::string(name(each.param)); });

TEST_P(Encoders, EveryPauseDecodesToAllThatCameBeforeIt) {
  for (uint32_t seed = 0; seed < 27; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Method method{GetParam(), 1 + static_cast<int>(seed / 3) % highest_level(GetParam())};
    const std::string body = mixed_body(random() % (seed % 2 == 0 ? 3000 : 300'000), random);
    Encoder encoder(method, pool_);
    Buffer input;
    Buffer out;
    for (size_t sent = 0; sent < body.size();) {
      const std::string piece = body.substr(sent, 1 + random() % (2 * body.size() / (1 + seed % 5) + 1));
      sent += piece.size();
      input.append(piece);
      const bool complete = sent == body.size() && seed % 3 != 0;
      while (!input.empty()) {
        const size_t before = input.size();
        encoder.encode_slice(input, complete, out);
        ASSERT_LE(before - input.size(), largest_whole(method));
      }
      const Decoded decoded = decode(GetParam(), as_text(out.bytes()));
      ASSERT_TRUE(decoded.text == body.substr(0, sent));
      ASSERT_EQ(decoded.ended, complete);
    }
    if (seed % 3 == 0) encoder.encode_slice(input, true, out);  // The end comes by itself.
    const Decoded decoded = decode(GetParam(), as_text(out.bytes()));
    EXPECT_TRUE(decoded.ended && decoded.text == body);
  }
}

// The bit at which a slice's last block starts or ends depends on its contents, and so does the block's type.
TEST(Gzip, LongAndShortSlicesJoinAtAnyBit) {
  std::mt19937 random(1);
  const std::string text = mixed_body(200'000, random);
  std::string noise(text.size(), '\0');
  for (char& byte : noise) byte = static_cast<char>(random());
  const std::string run(text.size(), 'a');
  const std::array<const std::string*, 4> sources = {&text, &text, &noise, &run};
  const std::array engines = {Engine::make({Coding::kGzip, 1}), Engine::make({Coding::kGzip, 6})};
  for (int round = 0; round < 40; ++round) {
    std::string body;
    Buffer out;
    for (int left = 5; left >= 0; --left) {
      const size_t size = random() % 2 == 0 ? random() % 3000 : 65'000 + random() % 66'000;
      const std::string slice = sources[random() % sources.size()]->substr(random() % 1000, size);
      const Sequel sequel = left == 0 ? Sequel::kEnd : random() % 2 == 0 ? Sequel::kMore : Sequel::kPause;
      engines[round % 2]->encode(as_bytes(slice), sequel, out);
      body += slice;
    }
    const Decoded decoded = decode(Coding::kGzip, as_text(out.bytes()));
    ASSERT_TRUE(decoded.ended && decoded.text == body) << "round " << round;
  }
}

TEST_P(Encoders, NothingOfAnAbandonedBodyReachesTheNext) {
  std::string output;
  for (const bool abandoned : {true, false}) {
    Encoder encoder({GetParam(), 3}, pool_);
    Buffer input;
    Buffer out;
    input.append(abandoned ? "a secret" : "public");
    encoder.encode_slice(input, false, out);
    if (!abandoned) encoder.encode_slice(input, true, out);
    output = as_text(out.bytes());
  }
  EXPECT_EQ(decode(GetParam(), output).text, "public");
  EXPECT_EQ(pool_.reserved_bytes(), 0);
}

size_t allocated_bytes() {
  const auto heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

TEST_P(Encoders, TheTallyCoversWhatTheLibraryAllocates) {
  if (allocated_bytes() == 0) GTEST_SKIP() << "a sanitizer has replaced malloc";
  std::mt19937 random(1);
  const std::string body = mixed_body(600'000, random);
  for (int level = 1; level <= highest_level(GetParam()); ++level) {
    Buffer input;
    Buffer out;
    input.append(body);
    // What the thread keeps for all bodies is not this one's.
    Engine::make({GetParam(), level})->encode(input.bytes().first(128 << 10), Sequel::kPause, out);
    out.reserve(2 * body.size());
    const size_t allocated = allocated_bytes();
    const size_t tallied = memory_tally.estimates;
    Encoder encoder({GetParam(), level}, pool_);
    while (!input.empty()) {
      ASSERT_LE(allocated_bytes(), allocated + memory_tally.estimates - tallied) << "level " << level;
      encoder.encode_slice(input, false, out);
    }
  }
}

}  // namespace
}  // namespace twostep::compression
