#include "tls/cert/self_signed.h"

#include <cstdlib>

#include <openssl/ec_key.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/rsa.h>
#include <openssl/x509v3.h>

namespace twostep::tls {
namespace {

/// With these arguments BoringSSL fails only for lack of memory.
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

void add_names(X509* certificate, const std::vector<std::string>& names) {
  constexpr size_t kMaxCommonName = 64;
  const std::string common = names.empty() ? "twostep" : names.front().substr(0, kMaxCommonName);
  const bssl::UniquePtr<X509_NAME> subject(X509_NAME_new());
  must(X509_NAME_add_entry_by_NID(subject.get(), NID_commonName, MBSTRING_ASC, as_bytes(common).data(),
                                  static_cast<int>(common.size()), -1, 0) &&
       X509_set_subject_name(certificate, subject.get()) && X509_set_issuer_name(certificate, subject.get()));
  if (names.empty()) return;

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
  must(X509_add1_ext_i2d(certificate, NID_subject_alt_name, alternatives.get(), 0, X509V3_ADD_DEFAULT) == 1);
}

template <typename Write>
std::string written_by(Write write) {
  const bssl::UniquePtr<BIO> bio(BIO_new(BIO_s_mem()));
  const uint8_t* data = nullptr;
  size_t size = 0;
  must(write(bio.get()) && BIO_mem_contents(bio.get(), &data, &size));
  return std::string(as_text({data, size}));
}

}  // namespace

PemPair make_self_signed(const SelfSignedOptions& options) {
  const KeyPtr key = generate_key(options.key_type);
  const X509Ptr certificate(X509_new());
  X509* x509 = certificate.get();
  // Browsers refuse a serial number that they have seen from the same issuer.
  uint64_t serial = 0;
  RAND_bytes(reinterpret_cast<uint8_t*>(&serial), sizeof serial);
  const time_t start = WallClock::to_time_t(options.not_before);
  must(X509_set_version(x509, X509_VERSION_3) &&
       ASN1_INTEGER_set_uint64(X509_get_serialNumber(x509), serial | 1) &&
       ASN1_TIME_set(X509_getm_notBefore(x509), start) != nullptr &&
       ASN1_TIME_set(X509_getm_notAfter(x509), start + options.lifetime.count()) != nullptr &&
       X509_set_pubkey(x509, key.get()));
  add_names(x509, options.names);
  must(X509_sign(x509, key.get(), options.key_type == KeyType::kEd25519 ? nullptr : EVP_sha256()) > 0);
  ERR_clear_error();
  return {.cert = written_by([&](BIO* bio) { return PEM_write_bio_X509(bio, x509); }),
          .key = written_by([&](BIO* bio) {
            return PEM_write_bio_PrivateKey(bio, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
          })};
}

}  // namespace twostep::tls
