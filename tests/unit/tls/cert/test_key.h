#pragma once

#include <string>

#include <gtest/gtest.h>
#include <openssl/ec_key.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "tls/cert/material.h"
#include "tls/cert/self_signed.h"

namespace twostep::tls {

/// An ECDSA key that can have several certificates, and sign those of others.
class TestKey {
 public:
  explicit TestKey(int curve = NID_X9_62_prime256v1) {
    EC_KEY* key = EC_KEY_new_by_curve_name(curve);
    EXPECT_TRUE(EC_KEY_generate_key(key) && EVP_PKEY_assign_EC_KEY(key_.get(), key));
  }

  /// With a `cipher`, in OpenSSL's old format under the passphrase "secret".
  std::string pem(const EVP_CIPHER* cipher = nullptr) const {
    const bssl::UniquePtr<BIO> bio(BIO_new(BIO_s_mem()));
    uint8_t passphrase[] = "secret";
    EXPECT_TRUE(PEM_write_bio_ECPrivateKey(bio.get(), EVP_PKEY_get0_EC_KEY(key_.get()), cipher, passphrase, 6,
                                           nullptr, nullptr));
    return text_in(bio.get());
  }

  /// A certificate for this key from the authority named "ca", whose key is `signer`.
  std::string certificate(const SelfSignedOptions& options, const TestKey& signer) const {
    const X509Ptr x509 = draft(options);
    EXPECT_TRUE(X509_set_issuer_name(x509.get(), X509_get_subject_name(draft({.names = {"ca"}}).get())));
    if (&signer == this) {
      const bssl::UniquePtr<BASIC_CONSTRAINTS> constraints(BASIC_CONSTRAINTS_new());
      constraints->ca = 0xff;
      EXPECT_EQ(X509_add1_ext_i2d(x509.get(), NID_basic_constraints, constraints.get(), 1, 0), 1);
    }
    const bssl::UniquePtr<BIO> bio(BIO_new(BIO_s_mem()));
    EXPECT_TRUE(X509_set_pubkey(x509.get(), key_.get()) &&
                X509_sign(x509.get(), signer.key_.get(), EVP_sha256()) &&
                PEM_write_bio_X509(bio.get(), x509.get()));
    return text_in(bio.get());
  }

  /// That authority's own certificate.
  std::string authority(SelfSignedOptions options = {}) const {
    options.names = {"ca"};
    return certificate(options, *this);
  }

 private:
  static X509Ptr draft(const SelfSignedOptions& options) {
    Material material;
    EXPECT_TRUE(material.add(make_self_signed(options).cert, {"draft"}));
    return bssl::UpRef(material.certificates().front());
  }

  static std::string text_in(const BIO* bio) {
    const uint8_t* data = nullptr;
    size_t size = 0;
    BIO_mem_contents(bio, &data, &size);
    return std::string(as_text({data, size}));
  }

  KeyPtr key_{EVP_PKEY_new()};
};

}  // namespace twostep::tls
