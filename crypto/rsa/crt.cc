#include "crypto/rsa/crt.h"

#include <utility>

#include "crypto/require.h"

namespace twostep::crypto {

Raiser::Raiser(Natural modulus, Natural exponent, bssl::UniquePtr<BN_MONT_CTX> context)
    : modulus_(std::move(modulus)),
      exponent_(std::move(exponent)),
      r_squared_(modulus_.power_of_two(2 * kLimbBits * limbs_for(modulus_.value().size()))),
      context_(std::move(context)) {}

Power Raiser::power_of(Natural& value) const {
  return {value.data(),      exponent_.data(),   modulus_.value().data(),
          r_squared_.data(), modulus_.inverse(), context_.get()};
}

void Crt::add_prime(Raiser raiser, NaturalView coefficient) {
  Natural scaled = raiser.modulus().to_montgomery(coefficient);
  Natural product = multiply_add(product_, raiser.modulus().value());
  if (primes_.empty()) product.pop_back();  // The word that stood for 1.
  primes_.push_back({std::move(raiser), std::move(scaled), std::exchange(product_, std::move(product))});
}

void Crt::raise(const RsaKernel& kernel, std::span<Operand> operands) {
  const size_t words = operands.front().key->prime_words();
  std::vector<Natural> residues;
  residues.reserve(kernel.lanes);
  std::vector<Power> powers;
  for (const auto& [key, value] : operands) {
    require(key->prime_words() == words && powers.size() + key->primes() <= kernel.lanes);
    for (const Prime& prime : key->primes_)
      powers.push_back(prime.raiser.power_of(residues.emplace_back(prime.raiser.modulus().reduce(value))));
  }
  kernel.raise({powers.data(), powers.size(), words, words});
  OPENSSL_cleanse(powers.data(), powers.size() * sizeof(Power));

  std::span<const Natural> rest = residues;
  for (auto& [key, value] : operands) {
    value = key->combine(rest.first(key->primes()));
    rest = rest.subspan(key->primes());
  }
}

Natural Crt::combine(std::span<const Natural> residues) const {
  Natural number = primes_.front().raiser.modulus().reduce(residues.front());
  for (size_t i = 1; i < primes_.size(); ++i) {
    const Modulus& modulus = primes_[i].raiser.modulus();
    const Natural gap = modulus.subtract(modulus.reduce(residues[i]), modulus.reduce(number));
    number = multiply_add(primes_[i].earlier_product, modulus.montgomery_product(gap, primes_[i].coefficient),
                          number);
  }
  return number;
}

}  // namespace twostep::crypto
