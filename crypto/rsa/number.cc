#include "crypto/rsa/number.h"

#include <algorithm>

namespace twostep::crypto {
namespace {

/// The low word of a·b + c + `carry`, which becomes the high one.
uint64_t multiply_word(uint64_t a, uint64_t b, uint64_t c, uint64_t& carry) {
  const __uint128_t product = __uint128_t{a} * b + c + carry;
  carry = static_cast<uint64_t>(product >> 64);
  return static_cast<uint64_t>(product);
}

/// Adds a·b to the first words of `sum`, and returns the word that is carried out of them.
uint64_t add_multiple(std::span<uint64_t> sum, NaturalView a, uint64_t b) {
  uint64_t carry = 0;
  for (size_t i = 0; i < a.size(); ++i) sum[i] = multiply_word(a[i], b, sum[i], carry);
  return carry;
}

/// Returns the borrow.
uint64_t subtract_from(Natural& number, NaturalView other) {
  uint64_t no_borrow = 1;
  for (size_t i = 0; i < number.size(); ++i) number[i] = multiply_word(~other[i], 1, number[i], no_borrow);
  return no_borrow ^ 1;
}

/// Newton's iteration doubles the bits that are right, and an odd number is its own inverse modulo 8.
uint64_t inverse_of_word(uint64_t odd) {
  uint64_t inverse = odd;
  for (int bits = 3; bits < 64; bits *= 2) inverse *= 2 - odd * inverse;
  return inverse;
}

}  // namespace

Natural to_natural(const BIGNUM* number, size_t words) {
  Natural natural(words);
  BN_bn2le_padded(reinterpret_cast<uint8_t*>(natural.data()), words * sizeof(uint64_t), number);
  return natural;
}

bssl::UniquePtr<BIGNUM> to_bignum(NaturalView number) {
  return bssl::UniquePtr<BIGNUM>(
      BN_le2bn(reinterpret_cast<const uint8_t*>(number.data()), number.size_bytes(), nullptr));
}

Natural multiply_add(NaturalView a, NaturalView b, NaturalView addend) {
  Natural sum(a.size() + b.size());
  std::ranges::copy(addend, sum.begin());
  for (size_t i = 0; i < b.size(); ++i) sum[i + a.size()] = add_multiple(std::span(sum).subspan(i), a, b[i]);
  return sum;
}

Modulus::Modulus(Natural value)
    : value_(std::move(value)), inverse_(inverse_of_word(0 - value_[0])), r_(value_.size()) {
  r_[0] = 1;
  for (size_t bit = 0; bit < 64 * value_.size(); ++bit) r_ = add(r_, r_);
  // R is 2 to the power of the words, squared six times.
  r_squared_ = r_;
  for (size_t word = 0; word < value_.size(); ++word) r_squared_ = add(r_squared_, r_squared_);
  for (int i = 0; i < 6; ++i) r_squared_ = montgomery_product(r_squared_, r_squared_);
}

void Modulus::add_if(Natural& number, uint64_t condition) const {
  asm("" : "+r"(condition));  // A compiler that knew it for 0 or 1 might branch on it.
  add_multiple(number, value_, condition);
}

void Modulus::reduce_once(Natural& number, uint64_t top) const {
  add_if(number, subtract_from(number, value_) & ~top);
}

Natural Modulus::add(NaturalView a, NaturalView b) const {
  Natural sum(a.begin(), a.end());
  reduce_once(sum, add_multiple(sum, b, 1));
  return sum;
}

Natural Modulus::subtract(NaturalView a, NaturalView b) const {
  Natural difference(a.begin(), a.end());
  add_if(difference, subtract_from(difference, b));
  return difference;
}

Natural Modulus::montgomery_product(NaturalView a, NaturalView b) const {
  const size_t words = value_.size();
  Natural wide = multiply_add(a, b);
  uint64_t top = 0;
  for (size_t i = 0; i < words; ++i) {
    const uint64_t carry = add_multiple(std::span(wide).subspan(i), value_, wide[i] * inverse_);
    wide[i + words] = multiply_word(carry, 1, wide[i + words], top);
  }
  wide.erase(wide.begin(), wide.begin() + static_cast<ptrdiff_t>(words));
  reduce_once(wide, top);
  return wide;
}

Natural Modulus::reduce(NaturalView number) const {
  const size_t words = value_.size();
  Natural padded((number.size() + words - 1) / words * words);
  std::ranges::copy(number, padded.begin());
  Natural rest(words);
  for (size_t end = padded.size(); end > 0; end -= words) {
    const Natural digit = montgomery_product(NaturalView(padded).subspan(end - words, words), r_);
    rest = end == padded.size() ? digit : add(to_montgomery(rest), digit);
  }
  return rest;
}

Natural Modulus::power_of_two(size_t exponent) const {
  Natural power(exponent / 64 + 1);
  power.back() = uint64_t{1} << exponent % 64;
  return reduce(power);
}

}  // namespace twostep::crypto
