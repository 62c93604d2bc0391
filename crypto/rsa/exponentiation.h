// Modular exponentiation in fixed windows, for up to four moduli at once. Only their size shapes what it
// does.
#pragma once

#include "crypto/rsa/montgomery.h"

namespace twostep::crypto {
namespace {

template <class Isa, size_t kLimbs, size_t kSpread>
class Exponentiation {
 public:
  static void raise(const Powers& powers) {
    const Number modulus = load_numbers(powers, &Power::modulus);
    const W inverse = each_word(powers, [](const Power& power) { return power.inverse & Field::kMask; });
    const auto multiply = [&](Number& product, const Number& a, const Number& b) {
      Field::multiply(product, a, b, modulus, inverse);
    };
    Number one{};
    one.part[0] = tabulate<W>([](size_t i) { return i % kSpread == 0; });

    Number table[kEntries];
    const Number r_squared = load_numbers(powers, &Power::r_squared);
    multiply(table[0], one, r_squared);
    multiply(table[1], load_numbers(powers, &Power::value), r_squared);
    for (size_t entry = 2; entry < kEntries; ++entry) multiply(table[entry], table[entry - 1], table[1]);

    W exponent[kMostPrimeWords + 1] = {};
    for (size_t i = 0; i < powers.exponent_words; ++i)
      exponent[i] = each_word(powers, [i](const Power& power) { return power.exponent[i]; });

    size_t bit = (64 * powers.exponent_words - 1) / kWindow * kWindow;
    Number result = look_up(table, window_at(exponent, bit));
    while (bit > 0) {
      bit -= kWindow;
      for (size_t i = 0; i < kWindow; ++i) multiply(result, result, result);
      multiply(result, result, look_up(table, window_at(exponent, bit)));
    }
    multiply(result, result, one);
    store_numbers(powers, result);
  }

 private:
  using Field = Montgomery<Isa, kLimbs, kSpread>;
  using W = typename Field::W;
  using Number = typename Field::Number;
  static constexpr size_t kVectors = Field::kVectors, kWindow = 5, kEntries = 1 << kWindow;

  TWOSTEP_INLINE static W window_at(const W* exponent, size_t bit) {
    return (exponent[bit / 64] >> bit % 64 | exponent[bit / 64 + 1] << 1 << (63 - bit % 64)) & (kEntries - 1);
  }

  /// Reads every entry, so that the cache says nothing of which was wanted.
  TWOSTEP_INLINE static Number look_up(const Number* table, W wanted) {
    Number found{};
    for (uint64_t entry = 0; entry < kEntries; ++entry) {
      auto is_wanted = typename Isa::V(W{} - (((wanted ^ entry) - 1) >> 63));
      Isa::pin(is_wanted);  // Or the compiler could make it a masked load, which may skip the read.
      TWOSTEP_UNROLL_LIMBS
      for (size_t j = 0; j < kVectors; ++j) found.part[j] |= table[entry].part[j] & W(is_wanted);
    }
    return found;
  }

  /// `word(power)` in all the words of each power. Those that no power takes are zero.
  template <class Word>
  static W each_word(const Powers& powers, Word word) {
    W w{};
    for (size_t i = 0; i < powers.count * kSpread; ++i) w[i] = word(powers.each[i / kSpread]);
    return w;
  }

  template <class Member>
  static Number load_numbers(const Powers& powers, Member member) {
    Number number{};
    for (size_t index = 0; index < powers.count; ++index) {
      const uint64_t* const words = powers.each[index].*member;
      const auto word = [&](size_t i) { return i < powers.words ? words[i] : 0; };
      for (size_t limb = 0, bit = 0; limb < kLimbs; ++limb, bit += kLimbBits) {
        number.part[limb % kVectors][index * kSpread + limb / kVectors] =
            (word(bit / 64) >> bit % 64 | word(bit / 64 + 1) << 1 << (63 - bit % 64)) & Field::kMask;
      }
    }
    return number;
  }

  static void store_numbers(const Powers& powers, const Number& number) {
    for (size_t index = 0; index < powers.count; ++index) {
      uint64_t words[kMostPrimeWords + 1] = {};
      for (size_t limb = 0, bit = 0; limb < kLimbs; ++limb, bit += kLimbBits) {
        const uint64_t value = number.part[limb % kVectors][index * kSpread + limb / kVectors];
        words[bit / 64] |= value << bit % 64;
        words[bit / 64 + 1] |= value >> 1 >> (63 - bit % 64);
      }
      for (size_t i = 0; i < powers.words; ++i) powers.each[index].value[i] = words[i];
    }
  }
};

template <class Isa>
class VectorRsa {
 public:
  static constexpr RsaKernel kernel(const char* name, CpuFeatures needs) { return {name, needs, 4, raise}; }

 private:
  static void raise(const Powers& powers) {
    switch (limbs_for(powers.words)) {
      case 16: return raise_in<16>(powers);
      case 20: return raise_in<20>(powers);
      case 32: return raise_in<32>(powers);
      default: return raise_in<40>(powers);
    }
  }

  /// A lone signature's two powers take half of each vector, so it leaves no word idle either.
  template <size_t kLimbs>
  static void raise_in(const Powers& powers) {
    powers.count <= 2 ? Exponentiation<Isa, kLimbs, 4>::raise(powers)
                      : Exponentiation<Isa, kLimbs, 2>::raise(powers);
  }
};

}  // namespace
}  // namespace twostep::crypto
