// BoringSSL's AEADs and ciphers behind the kernel interface.

#include <cstdlib>
#include <cstring>
#include <new>

#include <openssl/aead.h>
#include <openssl/aes.h>
#include <openssl/chacha.h>
#include <openssl/err.h>

#include "crypto/kernel.h"

namespace twostep::crypto {
namespace {

/// The context is larger than a key's inline state, so it lives on the heap.
struct State {
  EVP_AEAD_CTX* context;
};

const EVP_AEAD_CTX* context(const void* state) { return static_cast<const State*>(state)->context; }

template <const EVP_AEAD* (*aead)()>
void expand(void* state, const uint8_t* key) {
  new (state) State{EVP_AEAD_CTX_new(aead(), key, EVP_AEAD_key_length(aead()), kTagSize)};
  if (!context(state)) std::abort();
}

void release(void* state) { EVP_AEAD_CTX_free(static_cast<State*>(state)->context); }

void seal(const void* state, const Message& m) {
  const size_t suffix_size = m.has_suffix ? 1 : 0;
  if (m.prefix_size != 0) std::memcpy(m.out + m.prefix_size, m.in, m.size - m.prefix_size);
  size_t written = 0;
  if (!EVP_AEAD_CTX_seal_scatter(context(state), m.out, m.out + m.size, &written, suffix_size + kTagSize,
                                 m.nonce, kNonceSize, m.prefix_size != 0 ? m.out : m.in, m.size, &m.suffix,
                                 suffix_size, m.aad, m.aad_size)) {
    std::abort();
  }
}

bool open(const void* state, const Message& m) {
  if (EVP_AEAD_CTX_open_gather(context(state), m.out, m.nonce, kNonceSize, m.in, m.size, m.in + m.size,
                               kTagSize, m.aad, m.aad_size)) {
    return true;
  }
  ERR_clear_error();  // Or the thread's next SSL_get_error would report it.
  return false;
}

template <Cipher kCipher>
void expand_header_key(void* state, const uint8_t* key) {
  static_assert(sizeof(AES_KEY) <= HeaderKey::kStateSize);
  if constexpr (kCipher == Cipher::kChaCha20Poly1305) {
    std::memcpy(state, key, key_size(kCipher));
  } else if (AES_set_encrypt_key(key, 8 * key_size(kCipher), new (state) AES_KEY) != 0) {
    std::abort();
  }
}

/// RFC 9001 §5.4.3 and §5.4.4.
template <Cipher kCipher>
Mask mask(const void* state, const uint8_t* sample) {
  uint8_t block[AES_BLOCK_SIZE] = {};
  if constexpr (kCipher == Cipher::kChaCha20Poly1305) {
    uint32_t counter = 0;
    for (size_t i = 0; i < 4; ++i) counter |= uint32_t{sample[i]} << 8 * i;
    CRYPTO_chacha_20(block, block, sizeof(Mask), static_cast<const uint8_t*>(state), sample + 4, counter);
  } else {
    AES_encrypt(sample, block, static_cast<const AES_KEY*>(state));
  }
  return {block[0], block[1], block[2], block[3], block[4]};
}

template <Cipher kCipher>
void mask_run(const void* state, const uint8_t* const* samples, Mask* masks, size_t count) {
  for (size_t i = 0; i < count; ++i) masks[i] = mask<kCipher>(state, samples[i]);
}

template <const EVP_AEAD* (*aead)(), Cipher kCipher>
constexpr Kernel wrap() {
  constexpr HeaderProtection kHeader{expand_header_key<kCipher>, mask<kCipher>, mask_run<kCipher>};
  return {"boringssl", kCipher, 0, expand<aead>, seal, open, kHeader, nullptr, release};
}

}  // namespace

const Kernel& boringssl_kernel(Cipher cipher) {
  static constexpr Kernel kByCipher[] = {wrap<EVP_aead_aes_128_gcm, Cipher::kAes128Gcm>(),
                                         wrap<EVP_aead_aes_256_gcm, Cipher::kAes256Gcm>(),
                                         wrap<EVP_aead_chacha20_poly1305, Cipher::kChaCha20Poly1305>()};
  return kByCipher[static_cast<size_t>(cipher)];
}

}  // namespace twostep::crypto
