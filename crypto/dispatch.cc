#include <algorithm>

#include "crypto/catalog.h"
#include "crypto/kernel.h"
#include "crypto/rsa/kernel.h"

namespace twostep::crypto {
namespace {

const Selection& selection(Cipher cipher) {
  const auto select = [](Cipher each) { return select_kernels(kCatalog, each, cpu_features()); };
  static const Selection by_cipher[] = {select(kCiphers[0]), select(kCiphers[1]), select(kCiphers[2])};
  return by_cipher[static_cast<size_t>(cipher)];
}

}  // namespace

Selection select_kernels(std::span<const Kernel* const> candidates, Cipher cipher, CpuFeatures features) {
  Selection result;
  for (const Kernel* kernel : candidates) {
    if (kernel->cipher != cipher || (kernel->needs & ~features) != 0) continue;
    (passes_self_test(*kernel) ? result.usable : result.failed).push_back(kernel);
  }
  result.usable.push_back(&boringssl_kernel(cipher));
  return result;
}

std::string_view name(const Kernel& kernel) { return kernel.name; }

std::span<const Kernel* const> kernels(Cipher cipher) { return selection(cipher).usable; }

const Kernel* find_kernel(Cipher cipher, std::string_view name) {
  const auto usable = kernels(cipher);
  const auto found = std::ranges::find(usable, name, &Kernel::name);
  return found == usable.end() ? nullptr : *found;
}

bool has_aes_instructions() { return (cpu_features() & cpu::kAes) != 0; }

std::vector<std::string> kernel_warnings() {
  std::vector<std::string> lines = disabled_features().complaints;
  for (const Cipher cipher : kCiphers) {
    const std::string subject(name(cipher));
    for (const Kernel* kernel : selection(cipher).failed) {
      lines.push_back(subject + ": kernel " + kernel->name + " failed its self-test and will not be used");
    }
    if (kernels(cipher).size() == 1) lines.push_back(subject + ": no kernel for this CPU; using BoringSSL");
  }
  if (const RsaKernel* kernel = failed_rsa_kernel())
    lines.push_back(std::string("rsa: kernel ") + kernel->name +
                    " failed its self-test and will not be used");
  return lines;
}

}  // namespace twostep::crypto
