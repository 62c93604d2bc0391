#include <map>
#include <random>
#include <set>
#include <thread>

#include <gtest/gtest.h>

#include "crypto/rsa/blinding.h"
#include "crypto/rsa/crt.h"
#include "crypto/rsa_sample.h"
#include "emulated.h"

namespace twostep::crypto {
namespace {

using Octets = std::vector<uint8_t>;

/// Most words are at an edge, where carries run far.
Natural awkward_number(std::mt19937_64& random, size_t words) {
  const uint64_t style = random() % 4;
  Natural number(words);
  for (uint64_t& word : number) {
    const uint64_t choices[] = {UINT64_MAX, 0, random(), uint64_t{1} << random() % 64};
    word = choices[random() % 8 == 0 ? random() % 4 : style];
  }
  return number;
}

Natural awkward_modulus(std::mt19937_64& random, size_t words) {
  Natural modulus = awkward_number(random, words);
  modulus.front() |= 3;
  return modulus;
}

/// `operation` is one of BoringSSL's variable-time functions, which share no code with ours.
Natural by_library(int (*operation)(BIGNUM*, const BIGNUM*, const BIGNUM*, const BIGNUM*, BN_CTX*),
                   NaturalView a, NaturalView b, NaturalView modulus) {
  const bssl::UniquePtr<BN_CTX> scratch(BN_CTX_new());
  const bssl::UniquePtr<BIGNUM> result(BN_new());
  EXPECT_TRUE(operation(result.get(), to_bignum(a).get(), to_bignum(b).get(), to_bignum(modulus).get(),
                        scratch.get()));
  return to_natural(result.get(), modulus.size());
}

TEST(RsaNumbers, AgreeWithBoringSsl) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 300; ++round) {
    const size_t words = 1 + random() % (round % 20 == 0 ? kMostPrimeWords : 4);
    const Modulus modulus(awkward_modulus(random, words));
    const Natural& m = modulus.value();
    const Natural wide = awkward_number(random, 1 + random() % (3 * words));
    const Natural a = modulus.reduce(wide), b = modulus.reduce(awkward_number(random, words));
    ASSERT_EQ(a, by_library(BN_mod_mul, wide, Natural{1}, m));
    ASSERT_EQ(modulus.add(a, b), by_library(BN_mod_add, a, b, m));
    ASSERT_EQ(modulus.subtract(a, b), by_library(BN_mod_sub, a, b, m));
    ASSERT_EQ(modulus.montgomery_product(a, modulus.to_montgomery(b)), by_library(BN_mod_mul, a, b, m));
  }
}

class RsaKernels : public testing::TestWithParam<const RsaKernel*> {};

TEST_P(RsaKernels, PassTheSelfTest) { EXPECT_TRUE(passes_self_test(*GetParam())); }

TEST_P(RsaKernels, RaiseAsBoringSslDoesAtEverySizeAndInEveryLane) {
  std::mt19937_64 random(2);
  for (size_t words = 1; words <= kMostPrimeWords; ++words) {
    for (const size_t count : {1 + words % 2, 4 - words % 2}) {
      const size_t exponent_words = words == 16 ? words : 1 + words % 2;
      std::vector<Raiser> raisers;
      std::vector<Natural> values, expected;
      std::vector<Power> powers;
      for (size_t lane = 0; lane < count; ++lane) {
        const Natural exponent = awkward_number(random, exponent_words);
        const Modulus& modulus =
            raisers.emplace_back(awkward_modulus(random, words), exponent, nullptr).modulus();
        values.push_back(modulus.reduce(awkward_number(random, words)));
        expected.push_back(by_library(BN_mod_exp, values.back(), exponent, modulus.value()));
      }
      powers.reserve(count);
      for (size_t lane = 0; lane < count; ++lane) powers.push_back(raisers[lane].power_of(values[lane]));
      GetParam()->raise({powers.data(), count, words, exponent_words});
      for (size_t lane = 0; lane < count; ++lane) {
        if (values[lane] == raisers[lane].modulus().value()) values[lane] = Natural(words);
        ASSERT_EQ(values[lane], expected[lane]) << words << " words, lane " << lane << " of " << count;
      }
    }
  }
}

const RsaSample& sample(size_t bits, size_t primes) {
  static std::map<std::pair<size_t, size_t>, RsaSample> samples;
  return samples.try_emplace({bits, primes}, bits, primes).first->second;
}

/// Signs one message with each key in one call, and returns how many succeeded. Those must be BoringSSL's
/// signatures, and the rest zeros.
size_t sign_with(const RsaKernel& kernel, const std::vector<const RsaSample*>& keys, uint8_t fill = 0x5a) {
  std::vector<Octets> messages, signatures;
  std::vector<RsaSigning> signings;
  for (const RsaSample* each : keys) {
    messages.emplace_back(each->key->size(), fill).front() = 0;
    signings.push_back({each->key.get(), messages.back(), signatures.emplace_back(each->key->size(), 1)});
  }
  sign(kernel, signings);
  size_t succeeded = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    Octets expected(messages[i].size());
    size_t size = 0;
    if (signings[i].succeeded) {
      ++succeeded;
      EXPECT_TRUE(RSA_sign_raw(keys[i]->library_key.get(), &size, expected.data(), expected.size(),
                               messages[i].data(), messages[i].size(), RSA_NO_PADDING));
    }
    EXPECT_EQ(signatures[i], expected) << i;
  }
  return succeeded;
}

std::vector<const RsaSample*> mixed_keys() {
  return {&sample(1024, 2), &sample(1024, 2), &sample(1536, 3),
          &sample(1025, 2), &sample(1024, 2), &sample(1000, 3)};
}

TEST_P(RsaKernels, SignForKeysOfAnySizeInOneCall) {
  EXPECT_EQ(sign_with(*GetParam(), mixed_keys()), 6U);
  EXPECT_EQ(sign_with(*GetParam(), {&sample(2048, 2)}), 1U);
  EXPECT_EQ(sign_with(*GetParam(), {&sample(1024, 2)}, 0), 1U);
}

INSTANTIATE_TEST_SUITE_P(Each, RsaKernels, testing::ValuesIn(rsa_kernels_under_test()),
                         [](const auto& each) { return std::string(each.param->name); });

TEST(RsaSigning, TheFallbackSignsFromSeveralThreads) {
  const std::vector<const RsaSample*> keys = mixed_keys();
  const auto work = [&] {
    for (uint8_t fill = 0; fill < 4; ++fill) EXPECT_EQ(sign_with(kRsaBoringSsl, keys, fill), keys.size());
  };
  std::thread other(work);
  work();
  other.join();
}

TEST(RsaSigning, AFaultySignatureIsWipedAndSparesItsNeighbour) {
  const RsaKernel faulty = {"faulty", 0, 4, [](const Powers& powers) {
                              kRsaBoringSsl.raise(powers);
                              powers.each[powers.count - 1].value[0] ^= 1;
                            }};
  EXPECT_FALSE(passes_self_test(faulty));
  EXPECT_EQ(sign_with(faulty, {&sample(1024, 2), &sample(1024, 2)}), 1U);
  EXPECT_EQ(sign_with(faulty, {&sample(1000, 3)}), 0U);
}

TEST(RsaSigning, AKernelNeverSeesTheSameNumberTwiceForOneMessage) {
  static std::set<uint64_t> seen;
  seen.clear();
  const RsaKernel watching = {"watching", 0, 4, [](const Powers& powers) {
                                for (size_t i = 0; i < powers.count; ++i)
                                  seen.insert(powers.each[i].value[0]);
                                kRsaBoringSsl.raise(powers);
                              }};
  constexpr size_t kCalls = 2 * Blinding::kUses + 1;
  for (size_t call = 0; call < kCalls; ++call)
    ASSERT_EQ(sign_with(watching, {&sample(512, 2), &sample(512, 2)}), 2U);
  EXPECT_EQ(seen.size(), 4 * kCalls);
}

TEST(RsaSigning, ABlindingIsSquaredUntilItIsRenewed) {
  const RSA* key = sample(512, 2).library_key.get();
  const bssl::UniquePtr<BN_MONT_CTX> montgomery(
      BN_MONT_CTX_new_for_modulus(RSA_get0_n(key), bssl::UniquePtr<BN_CTX>(BN_CTX_new()).get()));
  Blinding blinding(RSA_get0_n(key), RSA_get0_e(key), montgomery.get());
  const Natural n = to_natural(RSA_get0_n(key), 8);
  Natural last = {0};
  for (unsigned use = 0; use <= 2 * Blinding::kUses; ++use) {
    const auto one = to_bignum(Natural{1});
    ASSERT_TRUE(blinding.blind(one.get()));
    const Natural factor = to_natural(one.get(), n.size());
    EXPECT_EQ(factor == by_library(BN_mod_mul, last, last, n), use % Blinding::kUses != 0) << use;
    last = factor;
  }
}

TEST(RsaKeys, AreRefusedUnlessTheirPrimesMakeTheModulus) {
  const RSA* key = sample(512, 2).library_key.get();
  const RsaFactor q = {RSA_get0_q(key), RSA_get0_dmq1(key), BN_value_one()};
  const RsaFactor p = {RSA_get0_p(key), RSA_get0_dmp1(key), RSA_get0_iqmp(key)};
  const auto create = [&](std::vector<RsaFactor> factors) {
    return RsaKey::create(RSA_get0_n(key), RSA_get0_e(key), factors);
  };
  EXPECT_NE(create({q, p}), nullptr);
  EXPECT_EQ(create({q, q}), nullptr);
  EXPECT_EQ(create({q, {}}), nullptr);
  EXPECT_EQ(create({q, p, {BN_value_one(), BN_value_one(), BN_value_one()}}), nullptr);
}

}  // namespace
}  // namespace twostep::crypto
