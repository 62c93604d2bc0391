#include "crypto/catalog.h"
#include "emulated.h"

namespace twostep::crypto {

std::vector<const Kernel*> kernels_under_test() {
  std::vector<const Kernel*> all(kCatalog.begin(), kCatalog.end());
  for (const Kernel& kernel : kEmulatedKernels) all.push_back(&kernel);
  std::erase_if(all, [](const Kernel* kernel) { return (kernel->needs & ~cpu_features()) != 0; });
  return all;
}

}  // namespace twostep::crypto
