#include "tls/cert/signature.h"

#include <climits>

#include <openssl/digest.h>
#include <openssl/err.h>
#include <openssl/obj.h>
#include <openssl/rsa.h>

namespace twostep::tls {
namespace {

/// RFC 4055 §3.1: RSASSA-PSS-params, with its defaults.
struct PssParameters {
  const EVP_MD* hash = EVP_sha1();
  const EVP_MD* mask_hash = EVP_sha1();
  uint64_t salt_length = 20;
};

bool is_broken_hash(int hash) { return hash == NID_md4 || hash == NID_md5; }

/// Null unless `field` is a MaskGenAlgorithm that names MGF1.
const EVP_MD* parse_mask_hash(CBS field) {
  CBS algorithm, oid;
  const bool is_mgf1 = CBS_get_asn1(&field, &algorithm, CBS_ASN1_SEQUENCE) &&
                       CBS_get_asn1(&algorithm, &oid, CBS_ASN1_OBJECT) && OBJ_cbs2nid(&oid) == NID_mgf1;
  return is_mgf1 ? EVP_parse_digest_algorithm(&algorithm) : nullptr;
}

std::optional<PssParameters> parse_pss_parameters(CBS input) {
  constexpr uint64_t kOnlyTrailer = 1;
  PssParameters pss;
  CBS fields, field;
  uint64_t trailer = 0;
  if (!CBS_get_asn1(&input, &fields, CBS_ASN1_SEQUENCE)) return std::nullopt;
  int present = 0;
  if (!CBS_get_optional_asn1(&fields, &field, &present, explicit_tag(0))) return std::nullopt;
  if (present) pss.hash = EVP_parse_digest_algorithm(&field);
  if (!CBS_get_optional_asn1(&fields, &field, &present, explicit_tag(1))) return std::nullopt;
  if (present) pss.mask_hash = parse_mask_hash(field);
  if (!CBS_get_optional_asn1_uint64(&fields, &pss.salt_length, explicit_tag(2), pss.salt_length) ||
      !CBS_get_optional_asn1_uint64(&fields, &trailer, explicit_tag(3), kOnlyTrailer) ||
      CBS_len(&fields) != 0 || trailer != kOnlyTrailer || pss.salt_length > INT_MAX || pss.hash == nullptr ||
      pss.mask_hash == nullptr) {
    return std::nullopt;
  }
  return pss;
}

/// RFC 4055 §1.2: a key that is marked for RSA-PSS is encoded like any other RSA key.
KeyPtr pss_key(X509* signer) {
  if (key_algorithm(signer) != KeyAlgorithm::kRsaPss) return KeyPtr(X509_get_pubkey(signer));
  const Bytes bits = public_key_bits(signer);
  const bssl::UniquePtr<RSA> rsa(RSA_public_key_from_bytes(bits.data(), bits.size()));
  KeyPtr key(EVP_PKEY_new());
  if (rsa == nullptr || key == nullptr || !EVP_PKEY_set1_RSA(key.get(), rsa.get())) return nullptr;
  return key;
}

bool begin_pss_check(EVP_MD_CTX* context, CBS parameters, X509* signer) {
  const std::optional<PssParameters> pss = parse_pss_parameters(parameters);
  const KeyPtr key = pss_key(signer);
  EVP_PKEY_CTX* options = nullptr;
  return pss && !is_broken_hash(EVP_MD_type(pss->hash)) && key != nullptr &&
         EVP_PKEY_id(key.get()) == EVP_PKEY_RSA &&
         EVP_DigestVerifyInit(context, &options, pss->hash, nullptr, key.get()) &&
         EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING) &&
         EVP_PKEY_CTX_set_rsa_mgf1_md(options, pss->mask_hash) &&
         EVP_PKEY_CTX_set_rsa_pss_saltlen(options, static_cast<int>(pss->salt_length));
}

bool begin_check(EVP_MD_CTX* context, CBS algorithm, X509* signer) {
  CBS oid;
  if (!CBS_get_asn1(&algorithm, &oid, CBS_ASN1_OBJECT)) return false;
  const int scheme = OBJ_cbs2nid(&oid);
  if (scheme == NID_rsassaPss) return begin_pss_check(context, algorithm, signer);
  const KeyPtr key(X509_get_pubkey(signer));
  int hash = NID_undef;
  int key_type = NID_undef;
  return key != nullptr && OBJ_find_sigid_algs(scheme, &hash, &key_type) &&
         key_type == EVP_PKEY_id(key.get()) && !is_broken_hash(hash) &&
         EVP_DigestVerifyInit(context, nullptr, EVP_get_digestbynid(hash), nullptr, key.get());
}

bool is_signed_with_pss(X509* certificate, X509* issuer) {
  const bssl::UniquePtr<CRYPTO_BUFFER> der = encode_certificate(certificate);
  CBS input, fields;
  CRYPTO_BUFFER_init_CBS(der.get(), &input);
  if (!CBS_get_asn1(&input, &fields, CBS_ASN1_SEQUENCE)) return false;
  const std::optional<SignedData> signed_data = SignedData::take(&fields);
  return signed_data && signed_data->is_signed_by(issuer);
}

}  // namespace

std::optional<SignedData> SignedData::take(CBS* fields) {
  SignedData taken{};
  uint8_t unused_bits = 0;
  if (!CBS_get_asn1_element(fields, &taken.data, CBS_ASN1_SEQUENCE) ||
      !CBS_get_asn1(fields, &taken.algorithm, CBS_ASN1_SEQUENCE) ||
      !CBS_get_asn1(fields, &taken.signature, CBS_ASN1_BITSTRING) ||
      !CBS_get_u8(&taken.signature, &unused_bits) || unused_bits != 0) {
    return std::nullopt;
  }
  return taken;
}

bool SignedData::is_signed_by(X509* signer) const {
  bssl::ScopedEVP_MD_CTX context;
  const bool verified = begin_check(context.get(), algorithm, signer) &&
                        EVP_DigestVerify(context.get(), CBS_data(&signature), CBS_len(&signature),
                                         CBS_data(&data), CBS_len(&data));
  ERR_clear_error();
  return verified;
}

bool is_signed_by(X509* certificate, X509* issuer) {
  if (X509_get_signature_nid(certificate) == NID_rsassaPss) return is_signed_with_pss(certificate, issuer);
  const KeyPtr key(X509_get_pubkey(issuer));
  const bool verified = key != nullptr && X509_verify(certificate, key.get()) == 1;
  ERR_clear_error();
  return verified;
}

}  // namespace twostep::tls
