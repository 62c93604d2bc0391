#include "tls/cert/self_signed.h"

#include <openssl/err.h>
#include <openssl/obj.h>
#include <openssl/rand.h>

#include "tls/cert/generation.h"

namespace twostep::tls {
namespace {

void add_names(X509* certificate, const std::vector<std::string>& names) {
  constexpr size_t kMaxCommonName = 64;
  const std::string common = names.empty() ? "twostep" : names.front().substr(0, kMaxCommonName);
  const bssl::UniquePtr<X509_NAME> subject(X509_NAME_new());
  must(X509_NAME_add_entry_by_NID(subject.get(), NID_commonName, MBSTRING_ASC, as_bytes(common).data(),
                                  static_cast<int>(common.size()), -1, 0) &&
       X509_set_subject_name(certificate, subject.get()) && X509_set_issuer_name(certificate, subject.get()));
  if (!names.empty()) must(X509_add_ext(certificate, alternative_names(names).get(), -1));
}

/// RFC 8737 §3.
void add_acme_identifier(X509* certificate, std::string_view digest) {
  const std::string der = std::string{CBS_ASN1_OCTETSTRING, static_cast<char>(digest.size())}.append(digest);
  const bssl::UniquePtr<ASN1_OBJECT> id(OBJ_txt2obj("1.3.6.1.5.5.7.1.31", /*dont_search_names=*/1));
  const bssl::UniquePtr<ASN1_STRING> value(ASN1_OCTET_STRING_new());
  must(id != nullptr && ASN1_STRING_set(value.get(), der.data(), static_cast<int>(der.size())));
  const bssl::UniquePtr<X509_EXTENSION> extension(
      X509_EXTENSION_create_by_OBJ(nullptr, id.get(), /*crit=*/1, value.get()));
  must(extension != nullptr && X509_add_ext(certificate, extension.get(), -1));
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
  if (!options.acme_identifier.empty()) add_acme_identifier(x509, options.acme_identifier);
  must(X509_sign(x509, key.get(), options.key_type == KeyType::kEd25519 ? nullptr : EVP_sha256()) > 0);
  ERR_clear_error();
  return {.cert = to_pem(x509), .key = to_pem(key.get())};
}

}  // namespace twostep::tls
