#include "crypto/catalog.h"
#include "emulated.h"

namespace twostep::crypto {

std::vector<const Kernel*> kernels_under_test() {
  std::vector<const Kernel*> all(kCatalog.begin(), kCatalog.end());
  for (const Kernel& kernel : kEmulatedKernels) all.push_back(&kernel);
  std::erase_if(all, [](const Kernel* kernel) { return (kernel->needs & ~cpu_features()) != 0; });
  return all;
}

std::vector<const RsaKernel*> rsa_kernels_under_test() {
  std::vector<const RsaKernel*> all = {&kEmulatedRsa};
#if defined(__x86_64__)
  all.push_back(&kRsaAvx512Ifma);
#endif
  std::erase_if(all, [](const RsaKernel* kernel) { return (kernel->needs & ~cpu_features()) != 0; });
  return all;
}

}  // namespace twostep::crypto
