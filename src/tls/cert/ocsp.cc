#include "tls/cert/ocsp.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include <openssl/bytestring.h>
#include <openssl/digest.h>
#include <openssl/err.h>
#include <openssl/mem.h>
#include <openssl/obj.h>
#include <openssl/x509v3.h>

#include "tls/cert/signature.h"

namespace twostep::tls {
namespace {

constexpr std::chrono::minutes kClockSkew(5);
/// For a response that names no next update.
constexpr std::chrono::hours kDefaultLifetime(24);

constexpr unsigned kGood = CBS_ASN1_CONTEXT_SPECIFIC | 0;
constexpr unsigned kRevoked = explicit_tag(1);

std::vector<uint8_t> digest(const EVP_MD* hash, Bytes data) {
  std::vector<uint8_t> out(EVP_MD_size(hash));
  EVP_Digest(data.data(), data.size(), out.data(), nullptr, hash, nullptr);
  return out;
}

/// The certificate whose status is in question, in the terms of a CertID (RFC 6960 §4.1.1).
struct Subject {
  explicit Subject(const Credential& credential)
      : leaf(parse_certificate(credential.leaf())), issuer(parse_certificate(credential.issuer())) {}

  std::vector<uint8_t> name_hash(const EVP_MD* hash) const {
    return digest(hash, bytes_of(X509_get_issuer_name(leaf.get())));
  }

  std::vector<uint8_t> key_hash(const EVP_MD* hash) const {
    return digest(hash, public_key_bits(issuer.get()));
  }

  /// With its INTEGER header.
  std::vector<uint8_t> serial() const {
    const ASN1_INTEGER* number = X509_get0_serialNumber(leaf.get());
    std::vector<uint8_t> der(std::max(i2d_ASN1_INTEGER(number, nullptr), 0));
    uint8_t* cursor = der.data();
    i2d_ASN1_INTEGER(number, &cursor);
    return der;
  }

  bool is_named_by(CBS id) const {
    const EVP_MD* hash = EVP_parse_digest_algorithm(&id);
    CBS name, key;
    return hash != nullptr && CBS_get_asn1(&id, &name, CBS_ASN1_OCTETSTRING) &&
           CBS_get_asn1(&id, &key, CBS_ASN1_OCTETSTRING) && std::ranges::equal(bytes_of(id), serial()) &&
           std::ranges::equal(bytes_of(name), name_hash(hash)) &&
           (issuer == nullptr || std::ranges::equal(bytes_of(key), key_hash(hash)));
  }

  X509Ptr leaf;
  X509Ptr issuer;
};

/// RFC 6960 §4.2.1: BasicOCSPResponse.
struct BasicResponse {
  SignedData body;
  CBS certificates;
  CBS answers;
};

/// RFC 6960 §4.2.1: SingleResponse.
struct Answer {
  CBS id;
  unsigned status = 0;
  Date this_update;
  Date next_update;
};

bool skip_optional(CBS* input, unsigned tag) {
  CBS ignored;
  return !CBS_peek_asn1_tag(input, tag) || CBS_get_asn1(input, &ignored, tag);
}

bool get_answers(CBS signed_data, CBS* answers) {
  CBS data, ignored;
  return CBS_get_asn1(&signed_data, &data, CBS_ASN1_SEQUENCE) && skip_optional(&data, explicit_tag(0)) &&
         CBS_get_any_asn1(&data, &ignored, nullptr) &&               // responderID
         CBS_get_asn1(&data, &ignored, CBS_ASN1_GENERALIZEDTIME) &&  // producedAt
         CBS_get_asn1(&data, answers, CBS_ASN1_SEQUENCE);
}

std::optional<BasicResponse> parse_basic(CBS input) {
  CBS basic, tagged;
  if (!CBS_get_asn1(&input, &basic, CBS_ASN1_SEQUENCE)) return std::nullopt;
  const std::optional<SignedData> body = SignedData::take(&basic);
  if (!body) return std::nullopt;
  BasicResponse response{.body = *body};
  if (!get_answers(body->data, &response.answers)) return std::nullopt;
  if (CBS_len(&basic) != 0 && (!CBS_get_asn1(&basic, &tagged, explicit_tag(0)) ||
                               !CBS_get_asn1(&tagged, &response.certificates, CBS_ASN1_SEQUENCE))) {
    return std::nullopt;
  }
  return response;
}

Result<BasicResponse> parse_response(Bytes der) {
  constexpr std::string_view kMalformed = "it is not an OCSP response in DER";
  CBS input, outer, status, tagged, typed, type, body;
  CBS_init(&input, der.data(), der.size());
  if (!CBS_get_asn1(&input, &outer, CBS_ASN1_SEQUENCE) || CBS_len(&input) != 0 ||
      !CBS_get_asn1(&outer, &status, CBS_ASN1_ENUMERATED) || CBS_len(&status) != 1) {
    return fail(kMalformed);
  }
  if (bytes_of(status)[0] != 0)
    return fail("the responder declined to answer (status {})", bytes_of(status)[0]);
  if (!CBS_get_asn1(&outer, &tagged, explicit_tag(0)) || !CBS_get_asn1(&tagged, &typed, CBS_ASN1_SEQUENCE) ||
      !CBS_get_asn1(&typed, &type, CBS_ASN1_OBJECT) || OBJ_cbs2nid(&type) != NID_id_pkix_OCSP_basic ||
      !CBS_get_asn1(&typed, &body, CBS_ASN1_OCTETSTRING)) {
    return fail(kMalformed);
  }
  const std::optional<BasicResponse> basic = parse_basic(body);
  if (!basic) return fail(kMalformed);
  return *basic;
}

std::optional<Answer> take_answer(CBS* answers) {
  Answer answer{};
  CBS single, detail, next;
  if (!CBS_get_asn1(answers, &single, CBS_ASN1_SEQUENCE) ||
      !CBS_get_asn1(&single, &answer.id, CBS_ASN1_SEQUENCE) ||
      !CBS_get_any_asn1(&single, &detail, &answer.status) ||
      !get_date(&single, CBS_ASN1_GENERALIZEDTIME, answer.this_update)) {
    return std::nullopt;
  }
  answer.next_update = answer.this_update + kDefaultLifetime;
  if (CBS_peek_asn1_tag(&single, explicit_tag(0)) &&
      (!CBS_get_asn1(&single, &next, explicit_tag(0)) ||
       !get_date(&next, CBS_ASN1_GENERALIZEDTIME, answer.next_update))) {
    return std::nullopt;
  }
  return answer;
}

/// RFC 6960 §4.2.2.2. A certificate without extended key usages claims them all, which is not enough.
bool is_delegate(X509* signer, X509* issuer, Date now) {
  return (X509_get_extension_flags(signer) & EXFLAG_XKUSAGE) != 0 &&
         (X509_get_extended_key_usage(signer) & XKU_OCSP_SIGN) != 0 && is_valid_at(signer, now) &&
         is_signed_by(signer, issuer);
}

/// Until when the signature can be trusted; absent if it cannot.
std::optional<Date> trusted_until(const BasicResponse& response, X509* issuer, Date now) {
  if (issuer == nullptr || response.body.is_signed_by(issuer)) return Date::max();
  CBS rest = response.certificates;
  CBS der;
  while (CBS_get_asn1_element(&rest, &der, CBS_ASN1_SEQUENCE)) {
    const X509Ptr signer = parse_certificate(bytes_of(der));
    if (signer != nullptr && is_delegate(signer.get(), issuer, now) &&
        response.body.is_signed_by(signer.get())) {
      return to_date(X509_get0_notAfter(signer.get()));
    }
  }
  return std::nullopt;
}

OcspVerdict judge(const Subject& subject, Bytes der, Date now) {
  Result<BasicResponse> response = parse_response(der);
  if (!response) return {.problem = response.error()};
  std::optional<Answer> answer = take_answer(&response->answers);
  while (answer && !subject.is_named_by(answer->id)) answer = take_answer(&response->answers);
  if (!answer) return {.problem = "it is about another certificate"};

  const std::optional<Date> trusted = trusted_until(*response, subject.issuer.get(), now);
  if (!trusted) return {.problem = "its signature is not that of the issuer or of the issuer's delegate"};
  if (answer->this_update > now + kClockSkew) {
    return {.problem = fmt::format("it is dated {}, in the future", format_date(answer->this_update))};
  }
  if (answer->next_update <= now) {
    return {.problem = fmt::format("it went stale on {}", format_date(answer->next_update))};
  }
  if (answer->status == kRevoked) {
    return {.problem = "the certificate is revoked; replace it",
            .revoked = true,
            .this_update = answer->this_update};
  }
  if (answer->status != kGood) return {.problem = "the responder does not know the certificate"};
  return {.staple = std::make_shared<const Staple>(Staple{std::string(as_text(der)), answer->this_update,
                                                          std::min(answer->next_update, *trusted)}),
          .this_update = answer->this_update};
}

}  // namespace

std::string make_ocsp_request(const Credential& credential) {
  // RFC 5019 §2.1.1: one CertID, hashed with SHA-1, and no nonce, which caching responders refuse.
  const Subject subject(credential);
  const std::vector<uint8_t> name = subject.name_hash(EVP_sha1());
  const std::vector<uint8_t> key = subject.key_hash(EVP_sha1());
  const std::vector<uint8_t> serial = subject.serial();

  bssl::ScopedCBB out;
  std::array<CBB, 5> nest{};  // OCSPRequest, TBSRequest, requestList, Request, CertID.
  CBB* id = out.get();
  bool ok = CBB_init(id, 128);
  for (CBB& inner : nest) {
    ok = ok && CBB_add_asn1(id, &inner, CBS_ASN1_SEQUENCE);
    id = &inner;
  }
  ok = ok && EVP_marshal_digest_algorithm(id, EVP_sha1()) &&
       CBB_add_asn1_octet_string(id, name.data(), name.size()) &&
       CBB_add_asn1_octet_string(id, key.data(), key.size()) &&
       CBB_add_bytes(id, serial.data(), serial.size()) && CBB_flush(out.get());
  return ok ? std::string(as_text({CBB_data(out.get()), CBB_len(out.get())})) : std::string();
}

OcspVerdict check_ocsp_response(const Credential& credential, Bytes der, WallTime now) {
  OcspVerdict verdict = judge(Subject(credential), der, to_date(now));
  ERR_clear_error();
  return verdict;
}

}  // namespace twostep::tls
