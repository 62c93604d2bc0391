// Intel's ipsec-mb, through its one-shot interfaces: direct calls for GCM, and a job for ChaCha20-Poly1305.

#include <intel-ipsec-mb.h>

#include <cstring>

#include "library.h"

namespace twostep::bench {
namespace {

constexpr size_t kNonceSize = 12;

IMB_MGR* manager() {
  static IMB_MGR* const instance = [] {
    IMB_MGR* fresh = alloc_mb_mgr(0);
    init_mb_mgr_auto(fresh, nullptr);
    return fresh;
  }();
  return instance;
}

class Gcm final : public Aead {
 public:
  Gcm(bool wide_key, const uint8_t* key)
      : encrypt_(wide_key ? manager()->gcm256_enc : manager()->gcm128_enc),
        decrypt_(wide_key ? manager()->gcm256_dec : manager()->gcm128_dec) {
    (wide_key ? manager()->gcm256_pre : manager()->gcm128_pre)(key, &key_);
  }

  void seal(const uint8_t* nonce, Bytes aad, Bytes plaintext, uint8_t* out) override {
    encrypt_(&key_, &context_, out, plaintext.data(), plaintext.size(), nonce, aad.data(), aad.size(),
             out + plaintext.size(), kTagSize);
  }

  bool open(const uint8_t* nonce, Bytes aad, Bytes ciphertext, uint8_t* out) override {
    uint8_t tag[kTagSize];
    decrypt_(&key_, &context_, out, ciphertext.data(), ciphertext.size(), nonce, aad.data(), aad.size(), tag,
             kTagSize);
    return std::memcmp(tag, ciphertext.data() + ciphertext.size(), kTagSize) == 0;
  }

 private:
  alignas(64) gcm_key_data key_;
  gcm_context_data context_;
  aes_gcm_enc_dec_t encrypt_, decrypt_;
};

class ChaCha final : public Aead {
 public:
  explicit ChaCha(const uint8_t* key) : key_(key) {}

  void seal(const uint8_t* nonce, Bytes aad, Bytes plaintext, uint8_t* out) override {
    run(IMB_DIR_ENCRYPT, nonce, aad, plaintext, out, out + plaintext.size());
  }

  bool open(const uint8_t* nonce, Bytes aad, Bytes ciphertext, uint8_t* out) override {
    uint8_t tag[kTagSize];
    run(IMB_DIR_DECRYPT, nonce, aad, ciphertext, out, tag);
    return std::memcmp(tag, ciphertext.data() + ciphertext.size(), kTagSize) == 0;
  }

 private:
  void run(IMB_CIPHER_DIRECTION direction, const uint8_t* nonce, Bytes aad, Bytes in, uint8_t* out,
           uint8_t* tag) {
    IMB_JOB* job = IMB_GET_NEXT_JOB(manager_);
    job->cipher_mode = IMB_CIPHER_CHACHA20_POLY1305;
    job->hash_alg = IMB_AUTH_CHACHA20_POLY1305;
    job->cipher_direction = direction;
    job->chain_order = IMB_ORDER_HASH_CIPHER;
    job->enc_keys = job->dec_keys = key_;
    job->key_len_in_bytes = 32;
    job->iv = nonce;
    job->iv_len_in_bytes = kNonceSize;
    job->u.CHACHA20_POLY1305.aad = aad.data();
    job->u.CHACHA20_POLY1305.aad_len_in_bytes = aad.size();
    job->src = in.data();
    job->dst = out;
    job->cipher_start_src_offset_in_bytes = job->hash_start_src_offset_in_bytes = 0;
    job->msg_len_to_cipher_in_bytes = job->msg_len_to_hash_in_bytes = in.size();
    job->auth_tag_output = tag;
    job->auth_tag_output_len_in_bytes = kTagSize;
    if (!IMB_SUBMIT_JOB_NOCHECK(manager_)) IMB_FLUSH_JOB(manager_);
  }

  IMB_MGR* manager_ = manager();
  const uint8_t* key_;
};

}  // namespace

std::vector<std::string> implementations(std::string_view /*cipher*/) { return {"ipsec-mb"}; }

std::unique_ptr<Aead> make_aead(std::string_view cipher, std::string_view /*implementation*/,
                                const uint8_t* key) {
  if (cipher == "chacha20-poly1305") return std::make_unique<ChaCha>(key);
  return std::make_unique<Gcm>(cipher == "aes-256-gcm", key);
}

}  // namespace twostep::bench
