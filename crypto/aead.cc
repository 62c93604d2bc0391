#include "crypto/aead.h"

#include <algorithm>
#include <cstdlib>

#include <openssl/mem.h>

#include "crypto/kernel.h"
#include "crypto/require.h"

namespace twostep::crypto {
namespace {

// SP 800-38D §5.2.1.1: beyond this, GCM's 32-bit block counter would repeat. ChaCha20's limit is higher.
constexpr uint64_t kMaxSealedSize = (uint64_t{1} << 36) - 32 + kTagSize;

/// Copies the prefix to `out`, with as much of the plaintext as a kernel needs to find beside it.
void join_prefix(const SealRequest& r, Message& m) {
  const bool joins_all = r.prefix.size() > kLongestPrefix || m.size <= 2 * kJoinedSize;
  const auto joined = joins_all ? r.plaintext : r.plaintext.first(kJoinedSize - r.prefix.size());
  std::copy(joined.begin(), joined.end(), std::copy(r.prefix.begin(), r.prefix.end(), m.out));
  if (joins_all) {
    m.in = m.out;
  } else {
    m.prefix_size = static_cast<uint8_t>(r.prefix.size());
  }
}

[[gnu::always_inline]] inline Message to_message(const SealRequest& r) {
  const size_t size = r.prefix.size() + r.plaintext.size();
  const size_t sealed_size = size + (r.suffix ? 1 : 0) + kTagSize;
  require(r.out.size() >= sealed_size && sealed_size <= kMaxSealedSize);
  Message m{r.nonce,      r.aad.data(), r.aad.size(),         r.plaintext.data(),
            r.out.data(), size,         r.suffix.has_value(), r.suffix.value_or(0)};
  if (!r.prefix.empty()) join_prefix(r, m);
  return m;
}

}  // namespace

std::string_view name(Cipher cipher) {
  switch (cipher) {
    case Cipher::kAes128Gcm: return "aes-128-gcm";
    case Cipher::kAes256Gcm: return "aes-256-gcm";
    case Cipher::kChaCha20Poly1305: return "chacha20-poly1305";
  }
  std::abort();
}

AeadKey::AeadKey(const Kernel& kernel, std::span<const uint8_t> key) : kernel_(&kernel) {
  require(key.size() == key_size(kernel.cipher));
  kernel.expand(state_, key.data());
}

AeadKey::~AeadKey() {
  if (kernel_->release) kernel_->release(state_);
  OPENSSL_cleanse(state_, sizeof state_);
}

void AeadKey::seal(Nonce nonce, std::span<const uint8_t> aad, std::span<const uint8_t> plaintext,
                   std::span<uint8_t> out) const {
  kernel_->seal(state_, to_message({nonce.data(), aad, plaintext, std::nullopt, out}));
}

void AeadKey::seal(Nonce nonce, std::span<const uint8_t> aad, std::span<const uint8_t> plaintext,
                   uint8_t suffix, std::span<uint8_t> out) const {
  kernel_->seal(state_, to_message({nonce.data(), aad, plaintext, suffix, out}));
}

void AeadKey::seal(std::span<const SealRequest> run) const {
  if (!kernel_->seal_run) {
    for (const SealRequest& request : run) kernel_->seal(state_, to_message(request));
    return;
  }
  for (Message messages[16]; !run.empty();) {
    const size_t count = std::min(run.size(), std::size(messages));
    std::ranges::transform(run.first(count), messages, to_message);
    kernel_->seal_run(state_, messages, count);
    run = run.subspan(count);
  }
}

bool AeadKey::open(Nonce nonce, std::span<const uint8_t> aad, std::span<const uint8_t> sealed,
                   std::span<uint8_t> out) const {
  if (sealed.size() < kTagSize || sealed.size() > kMaxSealedSize) return false;
  const size_t size = sealed.size() - kTagSize;
  require(out.size() >= size);
  if (kernel_->open(state_, {nonce.data(), aad.data(), aad.size(), sealed.data(), out.data(), size})) {
    return true;
  }
  OPENSSL_cleanse(out.data(), size);
  return false;
}

}  // namespace twostep::crypto
