#pragma once

#include <gmpxx.h>

#include <array>
#include <cstdint>
#include <map>

namespace twostep::proofs {

using Integer = mpz_class;

inline Integer power_of_two(size_t exponent) { return Integer(1) << exponent; }

/// Stands for an unknown integer. Zero stands for the number 1.
using Variable = uint32_t;

/// A polynomial of degree two at most, with integer coefficients.
class Polynomial {
 public:
  using Monomial = std::array<Variable, 2>;  // The greater first.
  using Terms = std::map<Monomial, Integer>;

  Polynomial() = default;
  explicit Polynomial(const Integer& constant) { add({}, constant); }

  /// A new variable that ranges from 0 to `most`.
  static Polynomial input(const Integer& most);

  Polynomial& operator+=(const Polynomial& other);
  friend Polynomial operator+(Polynomial a, const Polynomial& b) { return std::move(a += b); }
  friend Polynomial operator-(Polynomial a, const Polynomial& b) { return std::move(a += b * Integer(-1)); }
  Polynomial operator*(const Integer& factor) const;
  Polynomial operator*(const Polynomial& other) const;

  /// This over 2 to the power `bits`, rounded down. What cannot be written out becomes a variable, the same
  /// one whenever it is met, so that a quotient and its remainder cancel exactly.
  Polynomial quotient(size_t bits) const;
  Polynomial remainder(size_t bits) const { return *this - quotient(bits) * power_of_two(bits); }

  /// If so, it is a multiple of `modulus` whatever its variables are.
  bool has_factor(const Integer& modulus) const;

  bool operator==(const Polynomial&) const = default;
  bool operator<(const Polynomial& other) const { return terms_ < other.terms_; }

 private:
  static Polynomial of(Variable variable);
  void add(const Monomial& monomial, const Integer& coefficient);

  /// This as low + high·2^`bits`, where `high` has all the terms that allow it.
  std::pair<Polynomial, Polynomial> split(size_t bits) const;
  /// Whether the ranges of the inputs show that it lies in [0, 2^`bits`).
  bool surely_fits(size_t bits) const;
  Polynomial quotient_of_rest(size_t bits) const;

  Terms terms_;  // None is zero.
};

}  // namespace twostep::proofs
