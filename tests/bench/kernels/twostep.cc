// Our kernels, and the linked BoringSSL through its own interface.

#include <cstdlib>

#include <openssl/aead.h>

#include "crypto/aead.h"
#include "library.h"

namespace twostep::bench {
namespace {

class Own final : public Aead {
 public:
  Own(const crypto::Kernel& kernel, Bytes key) : key_(kernel, key) {}

  void seal(const uint8_t* nonce, Bytes aad, Bytes plaintext, uint8_t* out) override {
    key_.seal(crypto::Nonce(nonce, crypto::kNonceSize), aad, plaintext, {out, plaintext.size() + kTagSize});
  }

  bool open(const uint8_t* nonce, Bytes aad, Bytes ciphertext, uint8_t* out) override {
    return key_.open(crypto::Nonce(nonce, crypto::kNonceSize), aad,
                     {ciphertext.data(), ciphertext.size() + kTagSize}, {out, ciphertext.size()});
  }

  void seal_run(const uint8_t* nonce, Bytes aad, Bytes plaintext, uint8_t* out) override {
    const size_t size = plaintext.size() + kTagSize;
    for (size_t i = 0; i < kRunLength; ++i)
      run_[i] = {nonce, aad, plaintext, std::nullopt, {out + i * size, size}};
    key_.seal(run_);
  }

 private:
  crypto::AeadKey key_;
  crypto::SealRequest run_[kRunLength];
};

class BoringSsl final : public Aead {
 public:
  BoringSsl(const EVP_AEAD* aead, Bytes key)
      : context_(EVP_AEAD_CTX_new(aead, key.data(), key.size(), kTagSize)) {}

  void seal(const uint8_t* nonce, Bytes aad, Bytes plaintext, uint8_t* out) override {
    size_t written = 0;
    EVP_AEAD_CTX_seal(context_.get(), out, &written, plaintext.size() + kTagSize, nonce, crypto::kNonceSize,
                      plaintext.data(), plaintext.size(), aad.data(), aad.size());
  }

  bool open(const uint8_t* nonce, Bytes aad, Bytes ciphertext, uint8_t* out) override {
    size_t written = 0;
    return EVP_AEAD_CTX_open(context_.get(), out, &written, ciphertext.size(), nonce, crypto::kNonceSize,
                             ciphertext.data(), ciphertext.size() + kTagSize, aad.data(), aad.size());
  }

 private:
  bssl::UniquePtr<EVP_AEAD_CTX> context_;
};

crypto::Cipher cipher_named(std::string_view name) {
  for (const crypto::Cipher cipher : crypto::kCiphers) {
    if (crypto::name(cipher) == name) return cipher;
  }
  std::abort();
}

}  // namespace

std::vector<std::string> implementations(std::string_view cipher) {
  std::vector<std::string> names;
  for (const crypto::Kernel* kernel : crypto::kernels(cipher_named(cipher)))
    names.emplace_back(name(*kernel));
  return names;
}

std::unique_ptr<Aead> make_aead(std::string_view cipher, std::string_view implementation,
                                const uint8_t* key) {
  const crypto::Cipher id = cipher_named(cipher);
  const Bytes key_bytes(key, key_size(id));
  if (implementation != "boringssl")
    return std::make_unique<Own>(*find_kernel(id, implementation), key_bytes);
  const EVP_AEAD* aeads[] = {EVP_aead_aes_128_gcm(), EVP_aead_aes_256_gcm(), EVP_aead_chacha20_poly1305()};
  return std::make_unique<BoringSsl>(aeads[static_cast<size_t>(id)], key_bytes);
}

}  // namespace twostep::bench
