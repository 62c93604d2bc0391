#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace twostep::crypto {

/// A set of the bits below. Each stands for instructions that the kernels only use together.
using CpuFeatures = uint32_t;

namespace cpu {
inline constexpr CpuFeatures kAes = 1 << 0;     ///< AES-NI and PCLMULQDQ, or ARM's AES and PMULL.
inline constexpr CpuFeatures kAvx2 = 1 << 1;    ///< AVX2 and BMI2.
inline constexpr CpuFeatures kVaes = 1 << 2;    ///< VAES and VPCLMULQDQ.
inline constexpr CpuFeatures kAvx512 = 1 << 3;  ///< AVX-512 F, BW and VL.
inline constexpr CpuFeatures kIfma = 1 << 4;    ///< AVX-512 IFMA.
inline constexpr CpuFeatures kNeon = 1 << 5;
}  // namespace cpu

#if defined(__x86_64__)
/// What CPUID and XGETBV report. A register that the CPU lacks is 0.
struct X86Registers {
  uint32_t leaf1_ecx = 0;
  uint32_t leaf7_ebx = 0;
  uint32_t leaf7_ecx = 0;
  uint32_t xcr0 = 0;  ///< The registers that the operating system saves.
};

/// The features that both the CPU and the operating system support.
CpuFeatures decode_features(const X86Registers& registers);
#endif

/// A list of feature names, as TWOSTEP_CPU_DISABLE holds.
struct FeatureList {
  CpuFeatures features = 0;
  std::vector<std::string> complaints;  ///< One for each unknown name.
};

/// Parses names in any case, separated by commas or white space.
FeatureList parse_features(std::string_view text);

/// What TWOSTEP_CPU_DISABLE held when it was first asked for.
const FeatureList& disabled_features();

/// What the CPU and the operating system support, less the disabled features.
CpuFeatures cpu_features();

}  // namespace twostep::crypto
