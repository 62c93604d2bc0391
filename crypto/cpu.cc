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
  // The builtin also checks that the operating system saves the wide registers.
  __builtin_cpu_init();
  if (__builtin_cpu_supports("aes") && __builtin_cpu_supports("pclmul")) found |= cpu::kAes;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) found |= cpu::kAvx2;
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vl")) {
    found |= cpu::kAvx512;
  }
  if (__builtin_cpu_supports("avx512ifma")) found |= cpu::kIfma;
  // Clang 14's builtin has no name for VAES.
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
  if ((ecx & bit_VAES) && (ecx & bit_VPCLMULQDQ)) found |= cpu::kVaes;
#elif defined(__aarch64__)
  const unsigned long capabilities = getauxval(AT_HWCAP);
  if (capabilities & HWCAP_ASIMD) found |= cpu::kNeon;
  if ((capabilities & HWCAP_AES) && (capabilities & HWCAP_PMULL)) found |= cpu::kAes;
#endif
  return found;
}

}  // namespace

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
