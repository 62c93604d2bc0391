#include "acme/protocol/certificates.h"

#include <openssl/x509v3.h>

#include "acme/protocol/jose.h"
#include "tls/cert/generation.h"
#include "tls/cert/material.h"
#include "tls/cert/self_signed.h"

namespace twostep::acme {
namespace {

std::string ari_id_of(X509* certificate) {
  const ASN1_OCTET_STRING* issuer = X509_get0_authority_key_id(certificate);
  const ASN1_INTEGER* serial = X509_get0_serialNumber(certificate);
  const int size = i2c_ASN1_INTEGER(serial, nullptr);
  if (issuer == nullptr || size <= 0) return {};
  std::vector<uint8_t> octets(size);
  uint8_t* out = octets.data();
  i2c_ASN1_INTEGER(serial, &out);
  return base64url(Bytes(ASN1_STRING_get0_data(issuer), ASN1_STRING_length(issuer))) + '.' +
         base64url(octets);
}

}  // namespace

Leaf Leaf::of(const tls::Credential& credential) {
  const tls::X509Ptr certificate = tls::parse_certificate(credential.leaf());
  return {.fingerprint = short_digest(as_text(credential.leaf())),
          .ari_id = ari_id_of(certificate.get()),
          .not_before = tls::to_date(X509_get0_notBefore(certificate.get())),
          .not_after = credential.not_after()};
}

Proof Proof::make(const Challenge& challenge, const std::string& name, std::string_view thumbprint) {
  const std::string key_authorization = fmt::format("{}.{}", challenge.token, thumbprint);  // RFC 8555 §8.1.
  if (challenge.type == ChallengeType::kHttp) return {challenge.type, challenge.token, key_authorization};
  const tls::PemPair pair =
      tls::make_self_signed({.names = {name}, .acme_identifier = sha256(key_authorization)});
  return {challenge.type, validation_name(name), pair.cert + pair.key};
}

Result<std::string> assemble_credential(std::string_view chain, std::string_view key_pem,
                                        const Subject& subject, Date now) {
  // RFC 8555 §11.4: only certificates are taken, or the authority could slip in a key of its own.
  tls::Material material;
  if (!material.add(chain, {"the chain"}) || material.certificates().empty())
    return fail("it holds no chain");
  std::string pem;
  for (const tls::X509Ptr& certificate : material.certificates()) pem += tls::to_pem(certificate.get());
  pem += key_pem;

  const Result<tls::CredentialPtr> credential = tls::Credential::from_pem(pem);
  if (!credential) return fail("the certificate is not for our key, or may not sign");
  for (const std::string& name : subject.names) {
    if (!(*credential)->covers(name)) return fail("the certificate is not for {}", name);
  }
  if ((*credential)->not_after() <= now)
    return fail("the certificate expired on {}; check the clock",
                tls::format_date((*credential)->not_after()));
  return pem;
}

}  // namespace twostep::acme
