#pragma once

#include <array>
#include <span>
#include <vector>

#include "crypto/kernel.h"
#include "crypto/rsa/kernel.h"

// The wide kernels' own source, instantiated over lanes that are emulated one at a time. They show that the
// logic is right on a CPU, or under a valgrind, that lacks the wide instructions.
namespace twostep::crypto {

/// Every kernel that this CPU can run, the emulated ones included, whether or not it passes the self-test.
std::vector<const Kernel*> kernels_under_test();

/// The same for RSA, without BoringSSL's.
std::vector<const RsaKernel*> rsa_kernels_under_test();

/// One way to compute Poly1305, cut off from ChaCha20 so that a test can choose the key.
struct Poly1305Variant {
  const char* name;
  CpuFeatures needs;
  /// `blocks` is a multiple of 16 bytes.
  void (*mac)(const uint8_t key[32], std::span<const uint8_t> blocks, uint8_t tag[16]);
};

extern const std::array<Kernel, 7> kEmulatedKernels;
extern const RsaKernel kEmulatedRsa;
extern const std::array<Poly1305Variant, 3> kPoly1305Variants;

}  // namespace twostep::crypto
