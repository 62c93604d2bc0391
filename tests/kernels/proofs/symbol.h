#pragma once

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "polynomial.h"

namespace twostep::proofs {

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

/// An unsigned integer of `kBits`, known exactly as a polynomial in the inputs, and with a bound. A sum or
/// product that could wrap around ends the proof.
template <size_t kBits>
class Symbol {
 public:
  Symbol(uint64_t constant = 0) : Symbol(Polynomial(Integer(constant)), constant) {}
  Symbol(Polynomial value, Integer most) : value_(std::move(value)), most_(std::move(most)) {
    require(most_ < power_of_two(kBits), "a word can overflow");
  }

  /// Truncates, as a cast does.
  template <size_t kOtherBits>
  explicit Symbol(const Symbol<kOtherBits>& other)
      : Symbol(other.low_bits(kBits).value(), other.low_bits(kBits).most()) {}

  static Symbol input(const Integer& most = power_of_two(kBits) - 1) {
    return {Polynomial::input(most), most};
  }

  const Polynomial& value() const { return value_; }
  const Integer& most() const { return most_; }

  Symbol low_bits(size_t count) const {
    return most_ < power_of_two(count) ? *this : Symbol(value_.remainder(count), power_of_two(count) - 1);
  }

  friend Symbol operator+(Symbol a, const Symbol& b) {
    return {std::move(a.value_) + b.value_, a.most_ + b.most_};
  }
  friend Symbol operator*(const Symbol& a, const Symbol& b) {
    return {a.value_ * b.value_, a.most_ * b.most_};
  }

  Symbol operator>>(size_t count) const {
    return most_ < power_of_two(count) ? Symbol() : Symbol(value_.quotient(count), most_ >> count);
  }

  Symbol operator<<(size_t count) const {
    const Symbol kept = low_bits(kBits - count);
    return {kept.value_ * power_of_two(count), kept.most_ << count};
  }

  /// Each run of ones in the mask keeps the difference of two remainders.
  Symbol operator&(uint64_t mask) const {
    Polynomial kept;
    for (uint64_t rest = mask; rest != 0;) {
      const size_t start = std::countr_zero(rest), end = start + std::countr_one(rest >> start);
      kept += low_bits(end).value_ - low_bits(start).value_;
      rest &= end < 64 ? UINT64_MAX << end : 0;
    }
    return {std::move(kept), std::min(most_, Integer(mask))};
  }

  /// Only for a first operand whose bits all lie below those of the second, so that it is their sum.
  friend Symbol operator|(const Symbol& low, const Symbol& high) {
    const size_t bits = low.most_ == 0 ? 0 : mpz_sizeinbase(low.most_.get_mpz_t(), 2);
    require(high.value_.has_factor(power_of_two(bits)), "the operands of | can overlap");
    return low + high;
  }

  Symbol& operator+=(const Symbol& other) { return *this = std::move(*this) + other; }
  Symbol& operator&=(uint64_t mask) { return *this = *this & mask; }
  Symbol& operator|=(const Symbol& other) { return *this = *this | other; }

 private:
  Polynomial value_;
  Integer most_;
};

using Word = Symbol<64>;
using DoubleWord = Symbol<128>;

/// The product of IFMA, which would ignore a factor's bits beyond 52.
inline DoubleWord product52(const Word& a, const Word& b) {
  require(std::max(a.most(), b.most()) < power_of_two(52), "a factor can exceed 52 bits");
  return DoubleWord(a) * DoubleWord(b);
}

}  // namespace twostep::proofs
