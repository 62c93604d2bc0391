#include <algorithm>
#include <vector>

#include "crypto/aead.h"
#include "crypto/header_key.h"
#include "emulated.h"
#include "targets.h"

namespace twostep::fuzz {
namespace {

/// Takes `count` samples from `text`, which holds at least one.
void compare_masks(const crypto::Kernel& kernel, Bytes key, Bytes text, size_t count) {
  const crypto::HeaderKey ours(kernel, key), oracle(crypto::boringssl_kernel(kernel.cipher), key);
  std::vector<const uint8_t*> samples;
  std::vector<crypto::Mask> expected, masks(count);
  for (size_t i = 0; i < count; ++i) {
    const size_t offset = 7 * i % (text.size() - crypto::kSampleSize + 1);
    const crypto::Sample sample = text.subspan(offset).first<crypto::kSampleSize>();
    samples.push_back(sample.data());
    expected.push_back(oracle.mask(sample));
    require(ours.mask(sample) == expected.back());
  }
  ours.mask(samples, masks);
  require(masks == expected);
}

/// Seals `count` copies of a packet in place, end to end, in one call.
void compare_run(const crypto::AeadKey& key, crypto::Nonce nonce, Bytes header, Bytes text, Bytes sealed,
                 size_t count) {
  std::vector<uint8_t> wire(count * (header.size() + sealed.size()));
  std::vector<crypto::SealRequest> run;
  for (std::span rest = wire; !rest.empty(); rest = rest.subspan(header.size() + sealed.size())) {
    const std::span payload = rest.subspan(header.size(), sealed.size());
    std::ranges::copy(header, rest.begin());
    std::ranges::copy(text, payload.begin());
    run.push_back(
        {nonce.data(), rest.first(header.size()), payload.first(text.size()), std::nullopt, payload});
  }
  key.seal(run);
  for (const crypto::SealRequest& request : run) {
    require(std::ranges::equal(request.aad, header) && std::ranges::equal(request.out, sealed));
  }
}

}  // namespace

/// Every kernel, the emulated wide ones included, seals and masks as BoringSSL does, and opens only what is
/// untouched.
void kernels(Bytes input) {
  static const auto all = crypto::kernels_under_test();
  FuzzedDataProvider source(input.data(), input.size());
  const crypto::Kernel& kernel = *all[source.ConsumeIntegralInRange<size_t>(0, all.size() - 1)];
  const auto take = [&](size_t size) {
    auto bytes = source.ConsumeBytes<uint8_t>(size);
    bytes.resize(size, 0xff);
    return bytes;
  };
  const auto size = source.ConsumeIntegralInRange<size_t>(0, source.ConsumeBool() ? 2200 : 17000);
  const auto flipped_bit = source.ConsumeIntegralInRange<size_t>(0, 8 * (size + crypto::kTagSize) - 1);
  const auto mask_count = source.ConsumeIntegralInRange<size_t>(0, 70);
  const auto run_length = source.ConsumeIntegralInRange<size_t>(0, size <= 1500 ? 18 : 2);
  const auto aad = take(source.ConsumeIntegralInRange<size_t>(0, 40));
  const auto key = take(crypto::key_size(kernel.cipher));
  const auto nonce_bytes = take(crypto::kNonceSize);
  const auto plaintext = take(size);
  const crypto::Nonce nonce(nonce_bytes);

  const crypto::AeadKey ours(kernel, key);
  std::vector<uint8_t> expected(size + crypto::kTagSize);
  crypto::AeadKey(*crypto::kernels(kernel.cipher).back(), key).seal(nonce, aad, plaintext, expected);
  std::vector<uint8_t> sealed(expected.size());
  ours.seal(nonce, aad, plaintext, sealed);
  require(sealed == expected);
  if (size != 0) {
    std::ranges::fill(sealed, 0);
    ours.seal(nonce, aad, Bytes(plaintext).first(size - 1), plaintext.back(), sealed);
    require(sealed == expected);
  }
  compare_run(ours, nonce, aad, plaintext, expected, run_length);

  std::vector<uint8_t> sampled = plaintext;  // Not the ciphertext, so that the input chooses the counters.
  sampled.resize(size + crypto::kSampleSize, 0xff);
  compare_masks(kernel, key, sampled, mask_count);

  std::vector<uint8_t> opened(size);
  require(ours.open(nonce, aad, sealed, opened) && opened == plaintext);
  sealed[flipped_bit / 8] ^= static_cast<uint8_t>(1U << (flipped_bit % 8));
  require(!ours.open(nonce, aad, sealed, opened) && opened == std::vector<uint8_t>(size));
}

}  // namespace twostep::fuzz
