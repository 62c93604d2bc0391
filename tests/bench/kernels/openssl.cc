// OpenSSL through EVP. As in its own record layer, the key is set once and only the nonce for each record.

#include <openssl/evp.h>

#include "library.h"

namespace twostep::bench {
namespace {

class OpenSsl final : public Aead {
 public:
  OpenSsl(const EVP_CIPHER* cipher, const uint8_t* key) {
    EVP_CipherInit_ex(context_.get(), cipher, nullptr, key, nullptr, 1);
  }

  void seal(const uint8_t* nonce, Bytes aad, Bytes plaintext, uint8_t* out) override {
    crypt(true, nonce, aad, plaintext, out);
    finish(out);
    EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_GET_TAG, kTagSize, out + plaintext.size());
  }

  bool open(const uint8_t* nonce, Bytes aad, Bytes ciphertext, uint8_t* out) override {
    crypt(false, nonce, aad, ciphertext, out);
    EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_SET_TAG, kTagSize,
                        const_cast<uint8_t*>(ciphertext.data() + ciphertext.size()));
    return finish(out);
  }

 private:
  void crypt(bool seals, const uint8_t* nonce, Bytes aad, Bytes in, uint8_t* out) {
    int written = 0;
    EVP_CipherInit_ex(context_.get(), nullptr, nullptr, nullptr, nonce, seals);
    EVP_CipherUpdate(context_.get(), nullptr, &written, aad.data(), static_cast<int>(aad.size()));
    EVP_CipherUpdate(context_.get(), out, &written, in.data(), static_cast<int>(in.size()));
  }

  bool finish(uint8_t* out) {
    int written = 0;
    return EVP_CipherFinal_ex(context_.get(), out, &written) == 1;
  }

  std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context_{EVP_CIPHER_CTX_new(),
                                                                           EVP_CIPHER_CTX_free};
};

}  // namespace

std::vector<std::string> implementations(std::string_view /*cipher*/) { return {"openssl"}; }

std::unique_ptr<Aead> make_aead(std::string_view cipher, std::string_view /*implementation*/,
                                const uint8_t* key) {
  return std::make_unique<OpenSsl>(EVP_get_cipherbyname(std::string(cipher).c_str()), key);
}

}  // namespace twostep::bench
