#include <algorithm>
#include <array>
#include <random>
#include <vector>

#include "crypto/kernel.h"

namespace twostep::crypto {
namespace {

using Bytes = std::span<const uint8_t>;

constexpr size_t kFullRecord = 16384;

/// Seals with and without a suffix, then opens the record and a forgery of it.
bool agrees(const AeadKey& key, const AeadKey& oracle, Nonce nonce, Bytes aad, Bytes text) {
  std::vector<uint8_t> expected(text.size() + kTagSize), sealed(expected.size()), opened(text.size());
  oracle.seal(nonce, aad, text, expected);
  key.seal(nonce, aad, text, sealed);
  if (sealed != expected) return false;
  if (!text.empty()) {
    std::ranges::fill(sealed, 0);
    key.seal(nonce, aad, text.first(text.size() - 1), text.back(), sealed);
    if (sealed != expected) return false;
  }
  if (!key.open(nonce, aad, sealed, opened) || !std::ranges::equal(opened, text)) return false;
  sealed[sealed.size() - 1 - text.size() % kTagSize] ^= 1;
  return !key.open(nonce, aad, sealed, opened);
}

bool agrees_on_a_run(const AeadKey& key, const AeadKey& oracle, Bytes source) {
  const auto seal_run = [source](const AeadKey& sealer) {
    std::vector<uint8_t> sealed(kFullRecord);
    std::vector<SealRequest> run;
    size_t at = 0;
    for (const size_t size : {1369, 0, 50, 150, 300, 1369, 700}) {
      run.push_back(
          {&source[at], source.last(5), source.subspan(at, size), 23, std::span(sealed).subspan(at)});
      at += size + 1 + kTagSize;
    }
    sealer.seal(run);
    return sealed;
  };
  return seal_run(key) == seal_run(oracle);
}

/// HTTP/2 keeps a frame's header apart from its body.
bool agrees_on_a_prefix(const AeadKey& key, const AeadKey& oracle, Bytes source) {
  constexpr size_t kHeader = 9;
  std::vector<uint8_t> expected(source.size() + kTagSize), sealed(expected.size());
  oracle.seal(source.first<kNonceSize>(), {}, source, expected);
  const std::vector<uint8_t> body(source.begin() + kHeader, source.end());
  const SealRequest request{source.data(), {}, body, std::nullopt, sealed, source.first(kHeader)};
  key.seal({&request, 1});
  return sealed == expected;
}

/// QUIC seals in place, and each packet's header is its AAD.
bool agrees_on_packets(const AeadKey& key, const AeadKey& oracle, Bytes source) {
  const auto seal_packets = [source](const AeadKey& sealer) {
    std::vector<uint8_t> wire(source.begin(), source.end());
    std::vector<SealRequest> run;
    std::span<uint8_t> rest = wire;
    for (const size_t header_size : {2, 11, 16, 17, 25, 32, 50}) {
      const auto payload = rest.first(run.size() % 3 == 2 ? 70 : 1452).subspan(header_size);
      run.push_back({&source[header_size], rest.first(header_size), payload.first(payload.size() - kTagSize),
                     std::nullopt, payload});
      rest = rest.subspan(header_size + payload.size());
    }
    sealer.seal(run);
    return wire;
  };
  return seal_packets(key) == seal_packets(oracle);
}

/// Every count of samples up to two of the widest batches and one more.
bool agrees_on_masks(const Kernel& kernel, Bytes key_bytes, Bytes source) {
  constexpr size_t kMaxCount = 33;
  const HeaderKey key(kernel, key_bytes), oracle(boringssl_kernel(kernel.cipher), key_bytes);
  std::vector<const uint8_t*> samples;
  std::vector<Mask> expected;
  for (size_t count = 1; count <= kMaxCount; ++count) {
    const Sample sample = source.subspan(count * (kSampleSize + 1)).first<kSampleSize>();
    samples.push_back(sample.data());
    expected.push_back(oracle.mask(sample));
    std::vector<Mask> masks(count);
    key.mask(samples, masks);
    if (masks != expected || key.mask(sample) != expected.back()) return false;
  }
  return true;
}

}  // namespace

bool passes_self_test(const Kernel& kernel) {
  std::vector<uint8_t> noise(kFullRecord + 1);
  std::ranges::generate(noise,
                        [next = std::minstd_rand()]() mutable { return static_cast<uint8_t>(next()); });
  const Bytes source = noise;
  const Bytes key_bytes = source.last(key_size(kernel.cipher));
  const AeadKey key(kernel, key_bytes), oracle(boringssl_kernel(kernel.cipher), key_bytes);

  const auto agrees_at = [&](size_t size) {
    constexpr std::array<size_t, 5> kAadSizes = {5, 13, 0, 16, 37};
    const Bytes aad = source.last(kAadSizes[size % kAadSizes.size()]);
    return agrees(key, oracle, source.subspan(size / 2).first<kNonceSize>(), aad, source.first(size));
  };
  // Steps of 13 reach every count of blocks and every partial block, past two of the widest batches.
  for (size_t size = 0; size < 2200; size += 13) {
    if (!agrees_at(size)) return false;
  }
  return agrees_at(kFullRecord) && agrees_at(kFullRecord + 1) && agrees_on_a_run(key, oracle, source) &&
         agrees_on_a_prefix(key, oracle, source) && agrees_on_packets(key, oracle, source) &&
         agrees_on_masks(kernel, key_bytes, source);
}

}  // namespace twostep::crypto
