#include "crypto/cpu.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif
#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

namespace twostep::crypto {
namespace {

struct NamedFeature {
  const char* name;
  CpuFeatures features;
};

constexpr NamedFeature kNames[] = {{"aes", cpu::kAes},       {"avx2", cpu::kAvx2}, {"vaes", cpu::kVaes},
                                   {"avx512", cpu::kAvx512}, {"ifma", cpu::kIfma}, {"neon", cpu::kNeon},
                                   {"all", ~CpuFeatures{0}}};

CpuFeatures detect() {
  CpuFeatures found = 0;
#if defined(__x86_64__)
  // Not __builtin_cpu_supports: GCC 12's finds nothing unless the vendor is Intel or AMD.
  X86Registers registers;
  unsigned eax = 0, ebx = 0, edx = 0;
  __get_cpuid(1, &eax, &ebx, &registers.leaf1_ecx, &edx);
  __get_cpuid_count(7, 0, &eax, &registers.leaf7_ebx, &registers.leaf7_ecx, &edx);
  // Volatile, because it faults if it is moved ahead of the check.
  if (registers.leaf1_ecx & bit_OSXSAVE) asm volatile("xgetbv" : "=a"(registers.xcr0), "=d"(edx) : "c"(0));
  found = decode_features(registers);
#elif defined(__aarch64__)
  const unsigned long capabilities = getauxval(AT_HWCAP);
  if (capabilities & HWCAP_ASIMD) found |= cpu::kNeon;
  if ((capabilities & HWCAP_AES) && (capabilities & HWCAP_PMULL)) found |= cpu::kAes;
#endif
  return found;
}

}  // namespace

#if defined(__x86_64__)
CpuFeatures decode_features(const X86Registers& registers) {
  constexpr uint32_t kYmmState = 0x06;
  constexpr uint32_t kZmmState = 0xe6;
  const auto has = [](uint32_t value, uint32_t bits) { return (value & bits) == bits; };
  CpuFeatures found = 0;
  if (has(registers.leaf1_ecx, bit_AES | bit_PCLMUL)) found |= cpu::kAes;
  if (!has(registers.leaf1_ecx, bit_AVX) || !has(registers.xcr0, kYmmState)) return found;
  if (has(registers.leaf7_ebx, bit_AVX2 | bit_BMI2)) found |= cpu::kAvx2;
  if (has(registers.leaf7_ecx, bit_VAES | bit_VPCLMULQDQ)) found |= cpu::kVaes;
  if (!has(registers.xcr0, kZmmState)) return found;
  if (has(registers.leaf7_ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512VL)) found |= cpu::kAvx512;
  if (has(registers.leaf7_ebx, bit_AVX512IFMA)) found |= cpu::kIfma;
  return found;
}
#endif

FeatureList parse_features(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, ',', ' ');
  std::istringstream words(spaced);
  FeatureList list;
  for (std::string word; words >> word;) {
    const auto* known = std::ranges::find_if(
        kNames, [&](const NamedFeature& feature) { return strcasecmp(feature.name, word.c_str()) == 0; });
    if (known != std::end(kNames)) {
      list.features |= known->features;
    } else {
      list.complaints.push_back("TWOSTEP_CPU_DISABLE: unknown feature \"" + word +
                                "\"; write aes, avx2, vaes, avx512, ifma, neon or all");
    }
  }
  return list;
}

const FeatureList& disabled_features() {
  static const FeatureList list = [] {
    const char* text = std::getenv("TWOSTEP_CPU_DISABLE");
    return parse_features(text ? text : "");
  }();
  return list;
}

CpuFeatures cpu_features() {
  static const CpuFeatures features = detect() & ~disabled_features().features;
  return features;
}

}  // namespace twostep::crypto
