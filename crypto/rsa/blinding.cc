#include "crypto/rsa/blinding.h"

namespace twostep::crypto {

bool Blinding::blind(BIGNUM* number) {
  if (!scratch_ || !factor_ || !inverse_) return false;
  const bool is_changed = uses_++ % kUses == 0 ? renew()
                                               : multiply(factor_.get(), factor_.get()) &&
                                                     multiply(inverse_.get(), inverse_.get());
  return is_changed && multiply(number, factor_.get());
}

bool Blinding::unblind(BIGNUM* number) { return multiply(number, inverse_.get()); }

bool Blinding::renew() {
  BN_CTX* const scratch = scratch_.get();
  const bssl::UniquePtr<BIGNUM> r(BN_new()), veil(BN_new());
  // Inversion takes a time that depends on its input, so it sees r only times another random number.
  return r && veil && BN_rand_range_ex(r.get(), 1, n_) && BN_rand_range_ex(veil.get(), 1, n_) &&
         BN_mod_exp_mont(factor_.get(), r.get(), e_, n_, scratch, montgomery_) &&
         BN_to_montgomery(factor_.get(), factor_.get(), montgomery_, scratch) &&
         multiply(r.get(), veil.get()) && BN_mod_inverse(inverse_.get(), r.get(), n_, scratch) != nullptr &&
         multiply(inverse_.get(), veil.get()) &&
         BN_to_montgomery(inverse_.get(), inverse_.get(), montgomery_, scratch);
}

std::unique_ptr<Blinding> BlindingPool::take() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return nullptr;
  std::unique_ptr<Blinding> blinding = std::move(idle_.back());
  idle_.pop_back();
  return blinding;
}

void BlindingPool::give_back(std::unique_ptr<Blinding> blinding) {
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(blinding));
}

}  // namespace twostep::crypto
