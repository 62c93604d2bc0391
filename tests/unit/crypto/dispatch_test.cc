#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "crypto/catalog.h"
#include "crypto/support.h"

namespace twostep::crypto {
namespace {

using Names = std::vector<std::string_view>;

constexpr Cipher kCipher = Cipher::kChaCha20Poly1305;

Names names(std::span<const Kernel* const> list) {
  Names result;
  for (const Kernel* kernel : list) result.push_back(name(*kernel));
  return result;
}

/// What a CPU with `features` would get. Each kernel of the catalog is stood in for by BoringSSL, so that
/// this CPU need not run it.
Names choice_for(Cipher cipher, CpuFeatures features) {
  std::vector<Kernel> stand_ins;
  std::vector<const Kernel*> candidates;
  stand_ins.reserve(kCatalog.size());
  for (const Kernel* kernel : kCatalog) {
    Kernel& stand_in = stand_ins.emplace_back(boringssl_kernel(kernel->cipher));
    stand_in.name = kernel->name;
    stand_in.needs = kernel->needs;
    candidates.push_back(&stand_in);
  }
  return names(select_kernels(candidates, cipher, features).usable);
}

TEST(Dispatch, FollowsTheTableOfFeatures) {
  using namespace cpu;
  const struct {
    CpuFeatures features;
    std::string_view gcm, chacha;
  } table[] = {
      {0, "boringssl", "boringssl"},
#if defined(__x86_64__)
      {kAes, "boringssl", "boringssl"},
      {kAvx2, "boringssl", "avx2"},
      {kAes | kAvx2, "aesni", "avx2"},
      {kAes | kAvx2 | kVaes, "vaes256", "avx2"},
      {kAes | kAvx2 | kAvx512, "aesni", "avx512"},
      {kAes | kAvx2 | kAvx512 | kVaes | kIfma, "vaes512", "avx512ifma"},
      {kAvx2 | kAvx512 | kVaes | kIfma, "boringssl", "avx512ifma"},
#elif defined(__aarch64__)
      {kNeon, "boringssl", "neon"},
      {kNeon | kAes, "armv8", "neon"},
#endif
  };
  for (const auto& row : table) {
    EXPECT_EQ(choice_for(Cipher::kAes128Gcm, row.features).front(), row.gcm) << row.features;
    EXPECT_EQ(choice_for(Cipher::kAes256Gcm, row.features).front(), row.gcm) << row.features;
    EXPECT_EQ(choice_for(kCipher, row.features).front(), row.chacha) << row.features;
  }
}

TEST(Dispatch, OffersEveryKernelThatThisCpuCanRunByName) {
  for (const Cipher cipher : kCiphers) {
    EXPECT_EQ(names(kernels(cipher)), choice_for(cipher, cpu_features()));
    for (const Kernel* kernel : kernels(cipher)) EXPECT_EQ(find_kernel(cipher, name(*kernel)), kernel);
    EXPECT_EQ(find_kernel(cipher, "abacus"), nullptr);
  }
}

TEST(SelfTest, KeepsOutKernelsWithAFault) {
  static const Kernel& sound = boringssl_kernel(kCipher);
  Kernel long_records = sound, suffix = sound, gullible = sound, garbling = sound, hasty = sound;
  hasty.seal_run = [](const void* state, const Message* m, size_t /*count*/) { sound.seal(state, *m); };
  long_records.seal = [](const void* state, const Message& m) {
    sound.seal(state, m);
    if (m.size > 8192) m.out[5000] ^= 1;
  };
  suffix.seal = [](const void* state, const Message& m) {
    Message changed = m;
    changed.suffix = 0;
    sound.seal(state, changed);
  };
  gullible.open = [](const void* state, const Message& m) { return sound.open(state, m) || m.size > 0; };
  garbling.open = [](const void* state, const Message& m) {
    const bool authentic = sound.open(state, m);
    if (m.size % 16 == 15) m.out[m.size - 1] ^= 1;
    return authentic;
  };
  const std::vector<const Kernel*> faulty = {&long_records, &suffix, &gullible, &garbling, &hasty};
  const Selection selection = select_kernels(faulty, kCipher, 0);
  EXPECT_EQ(selection.failed, faulty);
  EXPECT_EQ(selection.usable, std::vector{&sound});
}

TEST(SelfTest, KeepsOutAKernelThatFailsOnlyInPlace) {
  static const Kernel& sound = boringssl_kernel(kCipher);
  Kernel faulty = sound;
  faulty.seal = [](const void* state, const Message& message) {
    sound.seal(state, message);
    if (message.in == message.out) message.out[0] ^= 1;
  };
  EXPECT_FALSE(passes_self_test(faulty));
}

TEST(SelfTest, KeepsOutKernelsWithAFaultyMask) {
  static const Kernel& sound = boringssl_kernel(kCipher);
  Kernel single = sound, last_lane = sound;
  single.header.mask = [](const void* state, const uint8_t* sample) {
    Mask mask = sound.header.mask(state, sample);
    mask.back() ^= 1;
    return mask;
  };
  last_lane.header.mask_run = [](const void* state, const uint8_t* const* samples, Mask* masks,
                                 size_t count) {
    sound.header.mask_run(state, samples, masks, count);
    if (count >= 16) masks[15] = masks[14];
  };
  const std::vector<const Kernel*> faulty = {&single, &last_lane};
  EXPECT_EQ(select_kernels(faulty, kCipher, 0).failed, faulty);
}

TEST(CpuFeatures, AreNamedInAnyCaseWithCommasOrSpaces) {
  const FeatureList list = parse_features(" AES, avx512 vaes,,\r\n");
  EXPECT_EQ(list.features, cpu::kAes | cpu::kAvx512 | cpu::kVaes);
  EXPECT_TRUE(list.complaints.empty());
  EXPECT_EQ(parse_features("").features, 0U);
}

#if defined(__x86_64__)
TEST(CpuFeatures, NeedEachOfTheirBitsAndTheOperatingSystem) {
  using namespace cpu;
  constexpr CpuFeatures kWidest = kAvx512 | kIfma;
  constexpr CpuFeatures kWide = kAvx2 | kVaes | kWidest;
  const struct {
    uint32_t X86Registers::* word;
    std::vector<int> bits;
    CpuFeatures lost;
  } table[] = {
      {&X86Registers::leaf1_ecx, {1, 25}, kAes}, {&X86Registers::leaf1_ecx, {28}, kWide},
      {&X86Registers::leaf7_ebx, {5, 8}, kAvx2}, {&X86Registers::leaf7_ebx, {16, 30, 31}, kAvx512},
      {&X86Registers::leaf7_ebx, {21}, kIfma},   {&X86Registers::leaf7_ecx, {9, 10}, kVaes},
      {&X86Registers::xcr0, {1, 2}, kWide},      {&X86Registers::xcr0, {5, 6, 7}, kWidest},
  };
  X86Registers all;
  for (const auto& row : table) {
    for (const int bit : row.bits) all.*row.word |= 1U << bit;
  }
  EXPECT_EQ(decode_features(all), kAes | kWide);
  for (const auto& row : table) {
    for (const int bit : row.bits) {
      X86Registers registers = all;
      registers.*row.word ^= 1U << bit;
      EXPECT_EQ(decode_features(registers), (kAes | kWide) & ~row.lost) << bit;
    }
  }
}

TEST(CpuFeatures, AreThoseThatLinuxReports) {
  std::ifstream file("/proc/cpuinfo");
  std::string flags;
  while (std::getline(file, flags) && !flags.starts_with("flags")) continue;
  flags += ' ';
  const auto when = [&](const std::vector<std::string>& needed, CpuFeatures feature) {
    const auto listed = [&](const std::string& flag) {
      return flags.find(' ' + flag + ' ') != std::string::npos;
    };
    return std::ranges::all_of(needed, listed) ? feature : 0;
  };
  const CpuFeatures expected = when({"aes", "pclmulqdq"}, cpu::kAes) | when({"avx2", "bmi2"}, cpu::kAvx2) |
                               when({"vaes", "vpclmulqdq"}, cpu::kVaes) |
                               when({"avx512f", "avx512bw", "avx512vl"}, cpu::kAvx512) |
                               when({"avx512ifma"}, cpu::kIfma);
  EXPECT_EQ(cpu_features(), expected & ~disabled_features().features);
}
#endif

/// Prints what a fresh process makes of TWOSTEP_CPU_DISABLE.
[[noreturn]] void report() {
  std::cerr << "aes=" << has_aes_instructions() << "\n";
  for (const std::string& line : kernel_warnings()) std::cerr << line << "\n";
  std::exit(0);
}

TEST(CpuFeaturesDeathTest, TheEnvironmentMasksThem) {
  const char* const original = std::getenv("TWOSTEP_CPU_DISABLE");
  const std::string saved = original ? original : "";
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // Starts the program anew.
  setenv("TWOSTEP_CPU_DISABLE", "all,sse9", 1);
  EXPECT_EXIT(report(), testing::ExitedWithCode(0),
              "aes=0\n.*unknown feature \"sse9\".*chacha20-poly1305: no kernel for this CPU");
  setenv("TWOSTEP_CPU_DISABLE", saved.c_str(), 1);
}

}  // namespace
}  // namespace twostep::crypto
