#include "tls/cert/generation.h"

#include <cstdlib>

#include <openssl/ec_key.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>

namespace twostep::tls {
namespace {

template <typename Write>
std::string written_by(Write write) {
  const bssl::UniquePtr<BIO> bio(BIO_new(BIO_s_mem()));
  const uint8_t* data = nullptr;
  size_t size = 0;
  must(write(bio.get()) && BIO_mem_contents(bio.get(), &data, &size));
  return std::string(as_text({data, size}));
}

}  // namespace

void must(bool succeeded) {
  if (!succeeded) std::abort();
}

KeyPtr generate_key(KeyType type) {
  const int id = type == KeyType::kEcdsa ? EVP_PKEY_EC
                 : type == KeyType::kRsa ? EVP_PKEY_RSA
                                         : EVP_PKEY_ED25519;
  const bssl::UniquePtr<EVP_PKEY_CTX> context(EVP_PKEY_CTX_new_id(id, nullptr));
  must(context != nullptr && EVP_PKEY_keygen_init(context.get()));
  if (id == EVP_PKEY_EC) must(EVP_PKEY_CTX_set_ec_paramgen_curve_nid(context.get(), NID_X9_62_prime256v1));
  if (id == EVP_PKEY_RSA) must(EVP_PKEY_CTX_set_rsa_keygen_bits(context.get(), 2048));
  EVP_PKEY* key = nullptr;
  must(EVP_PKEY_keygen(context.get(), &key));
  return KeyPtr(key);
}

std::string to_pem(EVP_PKEY* private_key) {
  return written_by([&](BIO* bio) {
    return PEM_write_bio_PrivateKey(bio, private_key, nullptr, nullptr, 0, nullptr, nullptr);
  });
}

std::string to_pem(X509* certificate) {
  return written_by([&](BIO* bio) { return PEM_write_bio_X509(bio, certificate); });
}

bssl::UniquePtr<X509_EXTENSION> alternative_names(std::span<const std::string> names) {
  bssl::UniquePtr<GENERAL_NAMES> alternatives(GENERAL_NAMES_new());
  for (const std::string& name : names) {
    bssl::UniquePtr<GENERAL_NAME> entry(GENERAL_NAME_new());
    if (ASN1_OCTET_STRING* address = a2i_IPADDRESS(name.c_str())) {
      GENERAL_NAME_set0_value(entry.get(), GEN_IPADD, address);
    } else {
      ASN1_IA5STRING* host = ASN1_IA5STRING_new();
      must(ASN1_STRING_set(host, name.data(), static_cast<int>(name.size())));
      GENERAL_NAME_set0_value(entry.get(), GEN_DNS, host);
    }
    must(bssl::PushToStack(alternatives.get(), std::move(entry)));
  }
  ERR_clear_error();
  bssl::UniquePtr<X509_EXTENSION> extension(
      X509V3_EXT_i2d(NID_subject_alt_name, /*crit=*/0, alternatives.get()));
  must(extension != nullptr);
  return extension;
}

std::string make_signing_request(EVP_PKEY* key, std::span<const std::string> names) {
  const bssl::UniquePtr<X509_REQ> request(X509_REQ_new());
  const bssl::UniquePtr<STACK_OF(X509_EXTENSION)> extensions(sk_X509_EXTENSION_new_null());
  must(bssl::PushToStack(extensions.get(), alternative_names(names)) &&
       X509_REQ_set_version(request.get(), 0) && X509_REQ_set_pubkey(request.get(), key) &&
       X509_REQ_add_extensions(request.get(), extensions.get()) &&
       X509_REQ_sign(request.get(), key, EVP_sha256()) > 0);
  return written_by([&](BIO* bio) { return i2d_X509_REQ_bio(bio, request.get()); });
}

}  // namespace twostep::tls
