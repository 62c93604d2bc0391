// BoringSSL's AEADs behind the kernel interface.

#include <cstdlib>
#include <new>

#include <openssl/aead.h>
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
  size_t written = 0;
  if (!EVP_AEAD_CTX_seal_scatter(context(state), m.out, m.out + m.size, &written, suffix_size + kTagSize,
                                 m.nonce, kNonceSize, m.in, m.size, &m.suffix, suffix_size, m.aad,
                                 m.aad_size)) {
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

template <const EVP_AEAD* (*aead)()>
constexpr Kernel wrap(Cipher cipher) {
  return {"boringssl", cipher, 0, expand<aead>, seal, open, nullptr, release};
}

}  // namespace

const Kernel& boringssl_kernel(Cipher cipher) {
  static constexpr Kernel kByCipher[] = {wrap<EVP_aead_aes_128_gcm>(Cipher::kAes128Gcm),
                                         wrap<EVP_aead_aes_256_gcm>(Cipher::kAes256Gcm),
                                         wrap<EVP_aead_chacha20_poly1305>(Cipher::kChaCha20Poly1305)};
  return kByCipher[static_cast<size_t>(cipher)];
}

}  // namespace twostep::crypto
