#include "polynomial.h"

#include <algorithm>
#include <stdexcept>
#include <vector>

namespace twostep::proofs {
namespace {

/// A dividend, and the bits by which it is shifted.
using Division = std::pair<Polynomial, size_t>;

struct Meaning {
  Integer most;                        // Of an input.
  const Division* division = nullptr;  // Otherwise.
};

std::vector<Meaning>& meanings() {
  static std::vector<Meaning> all = {{.most = 1}};
  return all;
}

Variable declare(Meaning meaning) {
  meanings().push_back(std::move(meaning));
  return static_cast<Variable>(meanings().size() - 1);
}

}  // namespace

Polynomial Polynomial::of(Variable variable) {
  Polynomial polynomial;
  polynomial.add({variable, 0}, 1);
  return polynomial;
}

Polynomial Polynomial::input(const Integer& most) { return of(declare({.most = most})); }

void Polynomial::add(const Monomial& monomial, const Integer& coefficient) {
  const auto term = terms_.try_emplace(monomial).first;
  term->second += coefficient;
  if (term->second == 0) terms_.erase(term);
}

Polynomial& Polynomial::operator+=(const Polynomial& other) {
  for (const auto& [monomial, coefficient] : other.terms_) add(monomial, coefficient);
  return *this;
}

Polynomial Polynomial::operator*(const Integer& factor) const {
  Polynomial product;
  for (const auto& [monomial, coefficient] : terms_) product.add(monomial, coefficient * factor);
  return product;
}

Polynomial Polynomial::operator*(const Polynomial& other) const {
  Polynomial product;
  for (const auto& [a, a_coefficient] : terms_) {
    for (const auto& [b, b_coefficient] : other.terms_) {
      std::array variables = {a[0], a[1], b[0], b[1]};
      std::ranges::sort(variables, std::greater());
      if (variables[2] != 0) throw std::runtime_error("a product has a degree above two");
      product.add({variables[0], variables[1]}, a_coefficient * b_coefficient);
    }
  }
  return product;
}

bool Polynomial::has_factor(const Integer& modulus) const {
  return std::ranges::all_of(terms_, [&](const auto& term) { return term.second % modulus == 0; });
}

std::pair<Polynomial, Polynomial> Polynomial::split(size_t bits) const {
  Polynomial low, high;
  for (const auto& [monomial, coefficient] : terms_) {
    mpz_divisible_2exp_p(coefficient.get_mpz_t(), bits) != 0 ? high.add(monomial, coefficient >> bits)
                                                             : low.add(monomial, coefficient);
  }
  return {std::move(low), std::move(high)};
}

bool Polynomial::surely_fits(size_t bits) const {
  Integer most;
  for (const auto& [monomial, coefficient] : terms_) {
    const Meaning &a = meanings()[monomial[0]], &b = meanings()[monomial[1]];
    if (coefficient < 0 || a.division != nullptr || b.division != nullptr) return false;
    most += coefficient * a.most * b.most;
  }
  return most < power_of_two(bits);
}

// ⌊(a + b·2ᵏ) / 2ᵏ⌋ = ⌊a / 2ᵏ⌋ + b.
Polynomial Polynomial::quotient(size_t bits) const {
  auto [low, high] = split(bits);
  return low.surely_fits(bits) ? std::move(high) : std::move(high) + low.quotient_of_rest(bits);
}

// These two rules let a quotient that is reached in two ways be one variable. They are needed only where
// words are cut up or joined, so long sums are spared them.
Polynomial Polynomial::quotient_of_rest(size_t bits) const {
  constexpr size_t kMostTerms = 4;
  if (terms_.size() <= kMostTerms) {
    for (const auto& [monomial, coefficient] : terms_) {
      // ⌊(⌊a / 2ʲ⌋ + b) / 2ᵏ⌋ = ⌊(a + b·2ʲ) / 2ʲ⁺ᵏ⌋.
      const Division* inner = meanings()[monomial[0]].division;
      if (inner != nullptr && monomial[1] == 0 && coefficient == 1)
        return (inner->first + (*this - of(monomial[0])) * power_of_two(inner->second))
            .quotient(inner->second + bits);
      // ⌊(a + b·2ʲ) / 2ᵏ⌋ = ⌊b / 2ᵏ⁻ʲ⌋, if 0 ≤ a < 2ʲ ≤ 2ᵏ.
      const size_t zeros = mpz_scan1(coefficient.get_mpz_t(), 0);
      if (const auto [low, high] = split(zeros); zeros > 0 && low.surely_fits(zeros))
        return high.quotient(bits - zeros);
    }
  }
  static std::map<Division, Variable> known;
  const auto [entry, is_new] = known.try_emplace({*this, bits});
  if (is_new) entry->second = declare({.division = &entry->first});
  return of(entry->second);
}

}  // namespace twostep::proofs
