#include <algorithm>

#include <openssl/err.h>

#include "crypto/require.h"
#include "crypto/rsa/key_parts.h"

namespace twostep::crypto {
namespace {

/// One signature, before and after its exponentiations.
class Attempt {
 public:
  explicit Attempt(RsaSigning& signing)
      : signing_(signing), key_(signing.key->parts()), blinding_(key_.blindings.take()) {
    require(signing.padded.size() == signing.key->size() && signing.signature.size() == signing.key->size());
    if (!blinding_)
      blinding_ = std::make_unique<Blinding>(n(), RSA_get0_e(key_.public_key.get()), key_.montgomery.get());
  }

  /// It is zero if the message cannot be blinded.
  Crt::Operand blind() {
    const size_t words = key_.crt.product().size();
    const bssl::UniquePtr<BIGNUM> number(BN_bin2bn(signing_.padded.data(), signing_.padded.size(), nullptr));
    is_blinded_ = number && BN_ucmp(number.get(), n()) < 0 && blinding_->blind(number.get());
    return {&key_.crt, is_blinded_ ? to_natural(number.get(), words) : Natural(words)};
  }

  void finish(NaturalView raised) {
    const std::span<uint8_t> signature = signing_.signature;
    const bssl::UniquePtr<BIGNUM> number = to_bignum(raised.first((signature.size() + 7) / 8));
    signing_.succeeded = is_blinded_ && number && blinding_->unblind(number.get()) &&
                         BN_bn2bin_padded(signature.data(), signature.size(), number.get()) && verifies();
    if (signing_.succeeded) return key_.blindings.give_back(std::move(blinding_));
    OPENSSL_cleanse(signature.data(), signature.size());
    ERR_clear_error();
  }

 private:
  const BIGNUM* n() const { return RSA_get0_n(key_.public_key.get()); }

  bool verifies() const {
    // What a faulty signature opens to is as secret as the signature.
    std::vector<uint8_t, WipingAllocator<uint8_t>> opened(signing_.padded.size());
    size_t size = 0;
    return RSA_verify_raw(key_.public_key.get(), &size, opened.data(), opened.size(),
                          signing_.signature.data(), signing_.signature.size(), RSA_NO_PADDING) &&
           CRYPTO_memcmp(opened.data(), signing_.padded.data(), opened.size()) == 0;
  }

  RsaSigning& signing_;
  const RsaKey::Parts& key_;
  std::unique_ptr<Blinding> blinding_;
  bool is_blinded_ = false;
};

/// How many of the first signings fit the kernel together.
size_t count_companions(const RsaKernel& kernel, std::span<const RsaSigning> signings) {
  const size_t words = signings.front().key->parts().crt.prime_words();
  size_t lanes = 0;
  size_t count = 0;
  for (; count < signings.size(); ++count) {
    const Crt& crt = signings[count].key->parts().crt;
    lanes += crt.primes();
    if (lanes > kernel.lanes || crt.prime_words() != words) break;
  }
  return count;
}

}  // namespace

void sign(const RsaKernel& kernel, std::span<RsaSigning> signings) {
  while (!signings.empty()) {
    const size_t count = count_companions(kernel, signings);
    std::vector<Attempt> attempts(signings.begin(), signings.begin() + static_cast<ptrdiff_t>(count));
    std::vector<Crt::Operand> operands(count);
    std::ranges::transform(attempts, operands.begin(), &Attempt::blind);
    Crt::raise(kernel, operands);
    for (size_t i = 0; i < count; ++i) attempts[i].finish(operands[i].value);
    signings = signings.subspan(count);
  }
}

}  // namespace twostep::crypto
