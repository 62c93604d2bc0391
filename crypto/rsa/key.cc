#include <algorithm>

#include "crypto/rsa/key_parts.h"

namespace twostep::crypto {
namespace {

/// As BoringSSL has it, whose check of each signature would otherwise fail.
constexpr unsigned kMostExponentBits = 33;

/// The words of the largest prime; 0 if one cannot be used.
size_t prime_words(std::span<const RsaFactor> factors) {
  size_t words = 0;
  for (const auto& [prime, exponent, coefficient] : factors) {
    if (prime == nullptr || exponent == nullptr || coefficient == nullptr || !BN_is_odd(prime) ||
        BN_is_one(prime))
      return 0;
    words = std::max<size_t>(words, (BN_num_bits(prime) + 63) / 64);
  }
  return words <= kMostPrimeWords ? words : 0;
}

}  // namespace

std::unique_ptr<RsaKey> RsaKey::create(const BIGNUM* n, const BIGNUM* e, std::span<const RsaFactor> factors) {
  const size_t words = prime_words(factors);
  if (factors.size() < 2 || factors.size() > 3 || words == 0 || BN_num_bits(e) > kMostExponentBits)
    return nullptr;
  auto parts = std::make_unique<Parts>();
  const bssl::UniquePtr<BN_CTX> scratch(BN_CTX_new());
  if (!scratch || !parts->public_key) return nullptr;
  for (const auto& [prime, exponent, coefficient] : factors) {
    bssl::UniquePtr<BN_MONT_CTX> context(BN_MONT_CTX_new_consttime(prime, scratch.get()));
    if (!context) return nullptr;
    parts->crt.add_prime({to_natural(prime, words), to_natural(exponent, words), std::move(context)},
                         to_natural(coefficient, words));
  }
  if (parts->crt.product() != to_natural(n, parts->crt.product().size())) return nullptr;

  parts->montgomery.reset(BN_MONT_CTX_new_for_modulus(n, scratch.get()));
  bssl::UniquePtr<BIGNUM> own_n(BN_dup(n)), own_e(BN_dup(e));
  if (!parts->montgomery || !own_n || !own_e) return nullptr;
  RSA_set0_key(parts->public_key.get(), own_n.release(), own_e.release(), nullptr);
  return std::unique_ptr<RsaKey>(new RsaKey(std::move(parts)));
}

RsaKey::RsaKey(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

RsaKey::~RsaKey() = default;

size_t RsaKey::size() const { return RSA_size(parts_->public_key.get()); }

bool RsaKey::leaves_room_in(const RsaKernel& kernel) const {
  return 2 * parts_->crt.primes() <= kernel.lanes;
}

}  // namespace twostep::crypto
