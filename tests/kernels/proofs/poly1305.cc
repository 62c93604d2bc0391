// Each step of Poly1305 is proved for any operands within the bounds that every step keeps.

#include "crypto/chacha/poly1305_field.h"
#include "symbol.h"
#include "theorems.h"

namespace twostep::proofs {
namespace {

/// What the assembly in `crypto::Registers` does.
struct SymbolicRegisters {
  using Word = proofs::Word;
  using DoubleWord = proofs::DoubleWord;
  struct Pair {
    Word low, high;
  };

  static void add(Word& h0, Word& h1, Word& h2, const Word& a0, const Word& a1, const Word& a2) {
    const DoubleWord low = DoubleWord(h0) + DoubleWord(a0);
    const DoubleWord middle = DoubleWord(h1) + DoubleWord(a1) + (low >> 64);
    h0 = Word(low), h1 = Word(middle), h2 += a2 + Word(middle >> 64);
  }

  static Pair product(const Word& a, const Word& b) {
    const DoubleWord whole = DoubleWord(a) * DoubleWord(b);
    return {Word(whole), Word(whole >> 64)};
  }
};

/// One word of a vector stands for all, since these instructions treat them alike.
struct SymbolicWord {
  using W = Word;

  static W multiply32(const W& a, const W& b) {
    require(std::max(a.most(), b.most()) < power_of_two(32), "a factor can exceed 32 bits");
    return a * b;
  }
  static W add_low52(const W& sum, const W& a, const W& b) {
    return sum + Word(product52(a, b).low_bits(52));
  }
  static W add_high52(const W& sum, const W& a, const W& b) { return sum + Word(product52(a, b) >> 52); }
};

using Scalar = crypto::BasicPoly1305<SymbolicRegisters>;
using Pair = SymbolicRegisters::Pair;

// The most that the top word of the accumulator can be after a product, and after a block has been added too.
constexpr int kTopOfProduct = 5;
constexpr int kTopOfSum = 7;

void require_congruent(const Polynomial& a, const Polynomial& b) {
  require((a - b).has_factor(power_of_two(130) - 5), "a result can be wrong modulo 2^130 - 5");
}

Pair any_pair() { return {Word::input(), Word::input()}; }

Scalar any_state(int most_top) {
  Scalar poly(any_pair());
  poly.h0 = Word::input(), poly.h1 = Word::input(), poly.h2 = Word::input(most_top);
  return poly;
}

Polynomial value_of(const Word& low, const Word& high, const Word& top = 0) {
  return low.value() + high.value() * power_of_two(64) + top.value() * power_of_two(128);
}

Polynomial value_of(const Scalar& poly) { return value_of(poly.h0, poly.h1, poly.h2); }

void prove_block(const Pair& block, uint64_t pad, int most_top) {
  Scalar poly = any_state(kTopOfSum);
  const Polynomial expected =
      value_of(poly) * value_of(poly.r0, poly.r1) + value_of(block.low, block.high, pad);
  poly.multiply_add(block, pad);
  require_congruent(value_of(poly), expected);
  require(poly.h2.most() <= most_top, "the accumulator can outgrow its bound");
}

void prove_tag() {
  const Integer p = power_of_two(130) - 5;
  Scalar poly = any_state(kTopOfProduct);
  require((kTopOfProduct + 1) * power_of_two(128) <= 2 * p, "one subtraction may not be enough");
  // Below 2p, this quotient is 1 exactly if h ≥ p.
  const Polynomial reduced = value_of(poly) - (value_of(poly) + Polynomial(5)).quotient(130) * p;
  const Pair s = any_pair(), tag = poly.reduce_and_add(s);
  require((value_of(tag.low, tag.high) - reduced - value_of(s.low, s.high)).has_factor(power_of_two(128)),
          "a tag can be wrong");
}

template <class Field>
class FieldProof : crypto::FieldArithmetic<Field> {
 public:
  static void prove() {
    prove_split();
    prove_products();
    prove_join();
  }

 private:
  using Base = crypto::FieldArithmetic<Field>;
  using typename Base::Number;

  static Integer most_reduced() { return 3 * power_of_two(Base::kBits - 1); }

  static Number any_reduced(int times = 1) {
    Number number;
    for (Word& limb : number.limb) limb = Word::input(times * most_reduced());
    return number;
  }

  static Polynomial value_of_limbs(const Number& number) {
    Polynomial value;
    for (size_t i = 0; i < Base::kLimbs; ++i) value += number.limb[i].value() * power_of_two(i * Base::kBits);
    return value;
  }

  static void require_reduced(const Number& number, const Polynomial& expected, int times = 1) {
    require_congruent(value_of_limbs(number), expected);
    for (const Word& limb : number.limb)
      require(limb.most() <= times * most_reduced(), "a limb can outgrow its bound");
  }

  /// A block must come out reduced. The scalar accumulator need only be fit to multiply.
  static void prove_split() {
    const Scalar block = any_state(1), poly = any_state(kTopOfSum);
    require_reduced(Base::split(block.h0, block.h1, block.h2), value_of(block));
    require_reduced(Base::split(poly.h0, poly.h1, poly.h2), value_of(poly), 2);
  }

  /// Two products are summed at most. With a zero for one, this covers a single product.
  static void prove_products() {
    Field sum;
    Polynomial expected;
    for (int product = 0; product < 2; ++product) {
      const Number a = Base::plus(any_reduced(), any_reduced()), b = any_reduced();
      Base::add_product(sum, a, typename Base::Factor(b));
      expected += value_of_limbs(a) * value_of_limbs(b);
    }
    require_reduced(sum.reduce(), expected);
  }

  /// The eight words of a vector are added up and joined.
  static void prove_join() {
    const Number sum = any_reduced(8);
    Scalar poly = any_state(kTopOfSum);
    Base::join(poly, [&](size_t i) { return sum.limb[i]; });
    require_congruent(value_of(poly), value_of_limbs(sum));
    require(poly.h2.most() <= kTopOfSum, "the accumulator can outgrow its bound");
  }
};

}  // namespace

void prove_scalar_poly1305() {
  prove_block(any_pair(), 1, kTopOfSum);
  prove_block({}, 0, kTopOfProduct);
  prove_tag();
}

void prove_radix26() { FieldProof<crypto::Radix26<SymbolicWord>>::prove(); }

void prove_radix44() { FieldProof<crypto::Radix44<SymbolicWord>>::prove(); }

}  // namespace twostep::proofs
