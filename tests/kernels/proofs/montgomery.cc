// For any limbs of 52 bits, no word overflows, and each product c has limbs of 52 bits and satisfies
//
//   c·R ≡ a·b + q·m (mod R²), for some q below R.
//
// With a, b < 2m ≤ R/2, both sides are below R². So they are equal, c ≡ a·b/R (mod m), and c < 2m.

#include "crypto/rsa/montgomery.h"

#include <vector>

#include "symbol.h"
#include "theorems.h"

namespace twostep::proofs {
namespace {

using crypto::kLimbBits;
constexpr size_t kVectorWords = 8;
constexpr uint64_t kLimbMask = (uint64_t{1} << kLimbBits) - 1;

struct Lanes {
  template <class Make>
  static Lanes of(Make make) {
    Lanes lanes;
    for (size_t i = 0; i < kVectorWords; ++i) lanes.word[i] = make(i);
    return lanes;
  }

  Lanes operator+(const Lanes& other) const {
    return of([&](size_t i) { return word[i] + other.word[i]; });
  }
  Lanes operator+(uint64_t constant) const {
    return of([&](size_t i) { return word[i] + constant; });
  }
  Lanes operator>>(size_t count) const {
    return of([&](size_t i) { return word[i] >> count; });
  }
  Lanes operator&(uint64_t mask) const {
    return of([&](size_t i) { return word[i] & mask; });
  }

  Word word[kVectorWords];
  bool is_inverse = false;
};

template <auto source>
Lanes permute(Lanes a, Lanes b) {
  return Lanes::of([&](size_t i) {
    return source(i) < kVectorWords ? a.word[source(i)] : b.word[source(i) - kVectorWords];
  });
}

/// A multiplication by the inverse of −m.
struct Quotient {
  Lanes lowest;
  Lanes value;  // New variables, of which only the fact in `rounding_gap` is used.
};

struct SymbolicVector {
  using W = Lanes;
  static inline std::vector<Quotient> quotients;

  static W add_low52(const W& sum, const W& a, const W& b) {
    if (!b.is_inverse)
      return W::of(
          [&](size_t i) { return sum.word[i] + Word(product52(a.word[i], b.word[i]).low_bits(kLimbBits)); });
    quotients.push_back({a, W::of([](size_t) { return Word::input(kLimbMask); })});
    return sum + quotients.back().value;
  }

  static W add_high52(const W& sum, const W& a, const W& b) {
    return W::of([&](size_t i) { return sum.word[i] + Word(product52(a.word[i], b.word[i]) >> kLimbBits); });
  }
};

/// This is zero: since quotient·m ≡ −lowest (mod 2⁵²), its low half rounds `lowest` up to a multiple of 2⁵².
Polynomial rounding_gap(const Word& lowest, const Word& quotient, const Word& first_of_m) {
  return lowest.value() + product52(first_of_m, quotient).low_bits(kLimbBits).value() -
         ((lowest + kLimbMask) >> kLimbBits).value() * power_of_two(kLimbBits);
}

template <size_t kLimbs, size_t kSpread>
void prove_shape() {
  using Field = crypto::Montgomery<SymbolicVector, kLimbs, kSpread>;
  typename Field::Number a, b, m, product;
  for (auto* number : {&a, &b, &m}) {
    for (Lanes& part : number->part) part = Lanes::of([](size_t) { return Word::input(kLimbMask); });
  }
  SymbolicVector::quotients.clear();
  Lanes inverse;
  inverse.is_inverse = true;
  Field::multiply(product, a, b, m, inverse);
  require(SymbolicVector::quotients.size() == kLimbs, "the quotient has another number of limbs");

  for (size_t first = 0; first < kVectorWords; first += kSpread) {
    const auto value_of = [&](const typename Field::Number& number) {
      Polynomial value;
      for (size_t i = 0; i < kLimbs; ++i) {
        const Word& limb = number.part[i % Field::kVectors].word[first + i / Field::kVectors];
        require(limb.most() <= kLimbMask, "a limb can exceed 52 bits");
        value += limb.value() * power_of_two(kLimbBits * i);
      }
      return value;
    };
    const Integer r = power_of_two(kLimbBits * kLimbs);
    Polynomial q, difference = value_of(product) * r - value_of(a) * value_of(b);
    for (size_t i = 0; i < kLimbs; ++i) {
      const auto& [lowest, quotient] = SymbolicVector::quotients[i];
      const Integer weight = power_of_two(kLimbBits * i);
      q += quotient.word[first].value() * weight;
      difference += rounding_gap(lowest.word[first], quotient.word[first], m.part[0].word[first]) * weight;
    }
    require((difference - q * value_of(m)).has_factor(r * r), "a product can be wrong");
  }
}

template <size_t... kWords>
void prove_sizes() {
  (prove_shape<crypto::limbs_for(kWords), 4>(), ...);
  (prove_shape<crypto::limbs_for(kWords), 2>(), ...);
}

}  // namespace

void prove_montgomery() {
  for (size_t words = 1; words <= crypto::kMostPrimeWords; ++words)
    require(64 * words + 2 <= kLimbBits * crypto::limbs_for(words), "R can be less than 4m");
  prove_sizes<11, 16, 24, 32>();
}

}  // namespace twostep::proofs
