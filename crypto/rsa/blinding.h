// Blinding hides from the exponentiation which number it raises, in case it should leak after all.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include <openssl/bn.h>

namespace twostep::crypto {

/// The factors rᵉ and 1/r for a random r. Each pair serves one signature.
class Blinding {
 public:
  /// How many signatures come of one r. Between them the factors are squared.
  static constexpr unsigned kUses = 32;

  /// `n`, `e` and `montgomery`, which is for `n`, must outlive it.
  Blinding(const BIGNUM* n, const BIGNUM* e, const BN_MONT_CTX* montgomery)
      : n_(n), e_(e), montgomery_(montgomery) {}

  /// Takes new factors, and multiplies `number` by the first. After a failure the blinding must be dropped.
  [[nodiscard]] bool blind(BIGNUM* number);
  [[nodiscard]] bool unblind(BIGNUM* number);

 private:
  bool renew();
  bool multiply(BIGNUM* product, const BIGNUM* factor) {
    return BN_mod_mul_montgomery(product, product, factor, montgomery_, scratch_.get()) == 1;
  }

  const BIGNUM* n_;
  const BIGNUM* e_;
  const BN_MONT_CTX* montgomery_;
  bssl::UniquePtr<BN_CTX> scratch_{BN_CTX_new()};
  bssl::UniquePtr<BIGNUM> factor_{BN_new()};  // Both are in Montgomery's form.
  bssl::UniquePtr<BIGNUM> inverse_{BN_new()};
  unsigned uses_ = 0;
};

/// The blindings of one key that no signature is using. Thread-safe.
class BlindingPool {
 public:
  /// Null if there is none.
  std::unique_ptr<Blinding> take();
  void give_back(std::unique_ptr<Blinding> blinding);

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Blinding>> idle_;
};

}  // namespace twostep::crypto
