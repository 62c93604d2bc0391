#include <vector>

#include <openssl/bn.h>

#include "crypto/require.h"
#include "crypto/rsa_sample.h"

namespace twostep::crypto {
namespace {

/// Owns the numbers of one calculation.
class Sums {
 public:
  BIGNUM* number(BN_ULONG value = 0) {
    BIGNUM* made = owned_.emplace_back(BN_new()).get();
    require(made != nullptr && BN_set_word(made, value));
    return made;
  }

  BIGNUM* product(const BIGNUM* a, const BIGNUM* b) {
    BIGNUM* result = number();
    require(BN_mul(result, a, b, scratch_.get()));
    return result;
  }

  BIGNUM* less_one(const BIGNUM* a) {
    BIGNUM* result = number();
    require(BN_sub(result, a, BN_value_one()));
    return result;
  }

  BIGNUM* inverse(const BIGNUM* a, const BIGNUM* modulus) {
    BIGNUM* result = BN_mod_inverse(number(), a, modulus, scratch_.get());
    require(result != nullptr);
    return result;
  }

  /// One for which the public exponent has an inverse.
  BIGNUM* prime(size_t bits) {
    BIGNUM* result = number();
    do {
      require(BN_generate_prime_ex(result, static_cast<int>(bits), 0, nullptr, nullptr, nullptr));
    } while (BN_mod_word(result, RSA_F4) == 1);
    return result;
  }

 private:
  bssl::UniquePtr<BN_CTX> scratch_{BN_CTX_new()};
  std::vector<bssl::UniquePtr<BIGNUM>> owned_;
};

}  // namespace

RsaSample::RsaSample(size_t bits, size_t primes) : library_key(RSA_new()) {
  Sums sums;
  const BIGNUM* e = sums.number(RSA_F4);
  const BIGNUM* n = BN_value_one();
  const BIGNUM* totient = BN_value_one();
  std::vector<RsaFactor> factors;
  for (size_t index = 0; index < primes; ++index) {
    const BIGNUM* prime = sums.prime((bits + index) / primes);
    factors.push_back({prime, sums.inverse(e, sums.less_one(prime)), sums.inverse(n, prime)});
    n = sums.product(n, prime);
    totient = sums.product(totient, sums.less_one(prime));
  }
  key = RsaKey::create(n, e, factors);
  require(key && library_key &&
          RSA_set0_key(library_key.get(), BN_dup(n), BN_dup(e), BN_dup(sums.inverse(e, totient))));
  if (primes != 2) return;
  const RsaFactor &q = factors[0], &p = factors[1];
  require(
      RSA_set0_factors(library_key.get(), BN_dup(p.prime), BN_dup(q.prime)) &&
      RSA_set0_crt_params(library_key.get(), BN_dup(p.exponent), BN_dup(q.exponent), BN_dup(p.coefficient)));
}

}  // namespace twostep::crypto
