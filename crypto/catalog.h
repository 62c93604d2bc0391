#pragma once

#include <array>

#include "crypto/kernel.h"

namespace twostep::crypto {

// Every kernel built for this architecture. Of those that a CPU can run, the earlier is the faster.
#if defined(__x86_64__)
extern const Kernel kAes128GcmVaes512, kAes128GcmVaes256, kAes128GcmAesni;
extern const Kernel kAes256GcmVaes512, kAes256GcmVaes256, kAes256GcmAesni;
extern const Kernel kChaChaAvx512Ifma, kChaChaAvx512, kChaChaAvx2;
inline constexpr std::array kCatalog = {&kAes128GcmVaes512, &kAes128GcmVaes256, &kAes128GcmAesni,
                                        &kAes256GcmVaes512, &kAes256GcmVaes256, &kAes256GcmAesni,
                                        &kChaChaAvx512Ifma, &kChaChaAvx512,     &kChaChaAvx2};
#elif defined(__aarch64__)
extern const Kernel kAes128GcmArmv8, kAes256GcmArmv8, kChaChaNeon;
inline constexpr std::array kCatalog = {&kAes128GcmArmv8, &kAes256GcmArmv8, &kChaChaNeon};
#else
inline constexpr std::array<const Kernel*, 0> kCatalog = {};
#endif

}  // namespace twostep::crypto
