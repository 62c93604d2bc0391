// Which RSA kernel runs: the CPU must have its instructions, and it must pass a self-test.

#include <random>

#include "crypto/rsa/crt.h"

namespace twostep::crypto {
namespace {

/// An exponent of two words meets every step, at a small part of a signature's cost.
bool agrees_with_boringssl(const RsaKernel& kernel, size_t words, size_t count) {
  constexpr size_t kExponentWords = 2;
  std::mt19937_64 random(words + count);
  const auto random_number = [&](size_t size) {
    Natural number(size);
    for (uint64_t& word : number) word = random();
    return number;
  };
  std::vector<Raiser> raisers;
  std::vector<Natural> values;
  for (size_t i = 0; i < count; ++i) {
    Natural modulus = i == 0 ? Natural(words, UINT64_MAX) : random_number(words);
    modulus.front() |= 1;
    const Raiser& raiser = raisers.emplace_back(std::move(modulus), random_number(kExponentWords), nullptr);
    values.push_back(raiser.modulus().reduce(random_number(words)));
  }
  const auto raised_by = [&](const RsaKernel& each) {
    std::vector<Natural> results = values;
    std::vector<Power> powers(count);
    for (size_t i = 0; i < count; ++i) powers[i] = raisers[i].power_of(results[i]);
    each.raise({powers.data(), count, words, kExponentWords});
    return results;
  };
  return raised_by(kernel) == raised_by(kRsaBoringSsl);
}

struct RsaSelection {
  std::vector<const RsaKernel*> usable = {&kRsaBoringSsl};
  const RsaKernel* failed = nullptr;
};

const RsaSelection& rsa_selection() {
  static const RsaSelection selection = [] {
    RsaSelection made;
#if defined(__x86_64__)
    if ((kRsaAvx512Ifma.needs & ~cpu_features()) != 0) return made;
    if (passes_self_test(kRsaAvx512Ifma)) {
      made.usable.insert(made.usable.begin(), &kRsaAvx512Ifma);
    } else {
      made.failed = &kRsaAvx512Ifma;
    }
#endif
    return made;
  }();
  return selection;
}

}  // namespace

bool passes_self_test(const RsaKernel& kernel) {
  for (const size_t words : {11, 16, 24, 32}) {
    if (!agrees_with_boringssl(kernel, words, 2) || !agrees_with_boringssl(kernel, words, kernel.lanes))
      return false;
  }
  return true;
}

std::string_view name(const RsaKernel& kernel) { return kernel.name; }

std::span<const RsaKernel* const> rsa_kernels() { return rsa_selection().usable; }

const RsaKernel* failed_rsa_kernel() { return rsa_selection().failed; }

}  // namespace twostep::crypto
