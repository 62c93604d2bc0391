// The Chinese remainder theorem, by Garner's method as in RFC 8017 §5.1.2, in constant time.
#pragma once

#include <span>
#include <vector>

#include "crypto/rsa/kernel.h"
#include "crypto/rsa/number.h"

namespace twostep::crypto {

/// A modulus with an exponent, made ready for any kernel.
class Raiser {
 public:
  /// Only BoringSSL's kernel needs `context`.
  Raiser(Natural modulus, Natural exponent, bssl::UniquePtr<BN_MONT_CTX> context);

  const Modulus& modulus() const { return modulus_; }
  Power power_of(Natural& value) const;

 private:
  Modulus modulus_;
  Natural exponent_;
  Natural r_squared_;
  bssl::UniquePtr<BN_MONT_CTX> context_;
};

/// A key's primes, which all have one count of words.
class Crt {
 public:
  /// `coefficient` is as in `RsaFactor`.
  void add_prime(Raiser raiser, NaturalView coefficient);

  size_t primes() const { return primes_.size(); }
  size_t prime_words() const { return primes_.front().coefficient.size(); }
  const Natural& product() const { return product_; }

  /// A number under one key.
  struct Operand {
    const Crt* key;
    Natural value;
  };

  /// Raises each operand to its key's private exponent. The keys have primes of one size, and no more in all
  /// than the kernel has lanes.
  static void raise(const RsaKernel& kernel, std::span<Operand> operands);

 private:
  struct Prime {
    Raiser raiser;
    Natural coefficient;      // Times R.
    Natural earlier_product;  // Of the primes before it.
  };

  Natural combine(std::span<const Natural> residues) const;

  std::vector<Prime> primes_;
  Natural product_ = {1};
};

}  // namespace twostep::crypto
