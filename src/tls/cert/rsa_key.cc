#include "tls/cert/rsa_key.h"

#include <algorithm>
#include <array>
#include <vector>

#include <openssl/bn.h>
#include <openssl/bytestring.h>
#include <openssl/obj.h>
#include <openssl/rsa.h>

namespace twostep::tls {
namespace {

using BigNumber = bssl::UniquePtr<BIGNUM>;

/// Where an `RSA` owns its `crypto::RsaKey`.
int three_prime_slot() {
  static const int kSlot = RSA_get_ex_new_index(
      0, nullptr, nullptr, nullptr,
      [](void*, void* key, CRYPTO_EX_DATA*, int, long, void*) { delete static_cast<crypto::RsaKey*>(key); });
  return kSlot;
}

/// The fields that follow the version, if that is `version`.
bool enter_versioned(CBS input, uint64_t version, CBS& fields) {
  uint64_t found = 0;
  return CBS_get_asn1(&input, &fields, CBS_ASN1_SEQUENCE) && CBS_get_asn1_uint64(&fields, &found) &&
         found == version;
}

/// The PKCS#1 key in PKCS#8 (RFC 5208 §5); otherwise `input` itself.
CBS unwrap_rsa_key(CBS input) {
  CBS fields, algorithm, identifier, key;
  const bool is_wrapped =
      enter_versioned(input, 0, fields) && CBS_get_asn1(&fields, &algorithm, CBS_ASN1_SEQUENCE) &&
      CBS_get_asn1(&algorithm, &identifier, CBS_ASN1_OBJECT) &&
      OBJ_cbs2nid(&identifier) == NID_rsaEncryption && CBS_get_asn1(&fields, &key, CBS_ASN1_OCTETSTRING);
  return is_wrapped ? key : input;
}

bool read_integers(CBS& fields, std::span<BigNumber> numbers) {
  return std::ranges::all_of(numbers, [&](BigNumber& number) {
    number.reset(BN_new());
    return number && BN_parse_asn1_unsigned(&fields, number.get());
  });
}

/// Whether the file's numbers agree, as shown by one signature from each of the key's two forms.
bool signs_alike(const crypto::RsaKey& whole, RSA* partial) {
  std::vector<uint8_t> message(whole.size(), 1), ours(whole.size()), theirs(whole.size());
  message.front() = 0;
  crypto::RsaSigning signing = {&whole, message, ours};
  sign(*crypto::rsa_kernels().back(), {&signing, 1});
  size_t size = 0;
  return signing.succeeded &&
         RSA_sign_raw(partial, &size, theirs.data(), theirs.size(), message.data(), message.size(),
                      RSA_NO_PADDING) &&
         ours == theirs;
}

}  // namespace

// The coefficient is the inverse of q modulo p, so q comes first.
std::unique_ptr<crypto::RsaKey> copy_two_prime_key(const RSA* key) {
  const crypto::RsaFactor factors[] = {{RSA_get0_q(key), RSA_get0_dmq1(key), BN_value_one()},
                                       {RSA_get0_p(key), RSA_get0_dmp1(key), RSA_get0_iqmp(key)}};
  return crypto::RsaKey::create(RSA_get0_n(key), RSA_get0_e(key), factors);
}

// RFC 8017 §A.1.2.
KeyPtr decode_three_prime_key(Bytes der) {
  CBS input, fields, others, third;
  CBS_init(&input, der.data(), der.size());
  std::array<BigNumber, 8> usual;
  std::array<BigNumber, 3> extra;
  if (!enter_versioned(unwrap_rsa_key(input), 1, fields) || !read_integers(fields, usual) ||
      !CBS_get_asn1(&fields, &others, CBS_ASN1_SEQUENCE) ||
      !CBS_get_asn1(&others, &third, CBS_ASN1_SEQUENCE) || !read_integers(third, extra)) {
    return nullptr;
  }
  auto& [n, e, d, p, q, dp, dq, q_inverse] = usual;
  const crypto::RsaFactor factors[] = {{q.get(), dq.get(), BN_value_one()},
                                       {p.get(), dp.get(), q_inverse.get()},
                                       {extra[0].get(), extra[1].get(), extra[2].get()}};
  std::unique_ptr<crypto::RsaKey> whole = crypto::RsaKey::create(n.get(), e.get(), factors);
  const bssl::UniquePtr<RSA> partial(RSA_new());
  KeyPtr key(EVP_PKEY_new());
  if (!whole || !partial || !key || BN_cmp(d.get(), n.get()) >= 0) return nullptr;
  RSA_set0_key(partial.get(), n.release(), e.release(), d.release());
  if (!signs_alike(*whole, partial.get()) || !EVP_PKEY_set1_RSA(key.get(), partial.get())) return nullptr;
  return RSA_set_ex_data(partial.get(), three_prime_slot(), whole.release()) ? std::move(key) : nullptr;
}

const crypto::RsaKey* three_prime_key_of(const RSA* key) {
  return static_cast<const crypto::RsaKey*>(RSA_get_ex_data(key, three_prime_slot()));
}

}  // namespace twostep::tls
