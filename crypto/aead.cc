#include "crypto/aead.h"

#include <cstdlib>

#include <openssl/mem.h>

#include "crypto/kernel.h"

namespace twostep::crypto {
namespace {

// SP 800-38D §5.2.1.1: beyond this, GCM's 32-bit block counter would repeat. ChaCha20's limit is higher.
constexpr uint64_t kMaxSealedSize = (uint64_t{1} << 36) - 32 + kTagSize;

/// A wrong size is a bug in the caller, and going on would touch memory that is not ours.
void require(bool condition) {
  if (!condition) [[unlikely]] {
    std::abort();
  }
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
  require(out.size() >= plaintext.size() + kTagSize && plaintext.size() + kTagSize <= kMaxSealedSize);
  kernel_->seal(state_,
                {nonce.data(), aad.data(), aad.size(), plaintext.data(), out.data(), plaintext.size()});
}

void AeadKey::seal(Nonce nonce, std::span<const uint8_t> aad, std::span<const uint8_t> plaintext,
                   uint8_t suffix, std::span<uint8_t> out) const {
  require(out.size() > plaintext.size() + kTagSize && plaintext.size() + kTagSize < kMaxSealedSize);
  kernel_->seal(state_, {nonce.data(), aad.data(), aad.size(), plaintext.data(), out.data(), plaintext.size(),
                         true, suffix});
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
