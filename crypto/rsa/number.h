// Arithmetic on numbers of a fixed count of words. Nothing but those counts shapes a branch or an address.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <openssl/bn.h>
#include <openssl/mem.h>

namespace twostep::crypto {

template <class T>
struct WipingAllocator {
  using value_type = T;
  T* allocate(size_t count) { return std::allocator<T>().allocate(count); }
  void deallocate(T* memory, size_t count) {
    OPENSSL_cleanse(memory, count * sizeof(T));
    std::allocator<T>().deallocate(memory, count);
  }
  bool operator==(const WipingAllocator&) const = default;
};

/// The least word comes first.
using Natural = std::vector<uint64_t, WipingAllocator<uint64_t>>;
using NaturalView = std::span<const uint64_t>;

/// Zero if it does not fit.
Natural to_natural(const BIGNUM* number, size_t words);
bssl::UniquePtr<BIGNUM> to_bignum(NaturalView number);

/// a·b + addend, which has no more words than `a`.
Natural multiply_add(NaturalView a, NaturalView b, NaturalView addend = {});

/// An odd modulus above 1. Operands and results have as many words, and R is 2⁶⁴ to that power.
class Modulus {
 public:
  explicit Modulus(Natural value);

  const Natural& value() const { return value_; }
  /// Of minus the modulus, modulo 2⁶⁴.
  uint64_t inverse() const { return inverse_; }

  // These take operands below the modulus.
  Natural add(NaturalView a, NaturalView b) const;
  Natural subtract(NaturalView a, NaturalView b) const;

  /// a·b / R, where only `b` need be below the modulus.
  Natural montgomery_product(NaturalView a, NaturalView b) const;
  /// a·R.
  Natural to_montgomery(NaturalView a) const { return montgomery_product(a, r_squared_); }

  /// Takes any count of words.
  Natural reduce(NaturalView number) const;
  Natural power_of_two(size_t exponent) const;

 private:
  /// Takes the modulus from `number` + `top`·R, if that is no less.
  void reduce_once(Natural& number, uint64_t top) const;
  void add_if(Natural& number, uint64_t condition) const;

  Natural value_;
  uint64_t inverse_;
  Natural r_;
  Natural r_squared_;
};

}  // namespace twostep::crypto
