#include "server/process/about.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <set>

#include <fmt/format.h>
#include <openssl/base.h>

#include "base/log.h"
#include "config/tls_settings.h"
#include "crypto/aead.h"
#include "tls/policy/key_exchange.h"
#include "tls/server/rsa_signer.h"

namespace twostep::server {
namespace {

using metrics::Family;
using metrics::Type;

constexpr Family kBuildInfo{"twostep_build_info",
                            "Always 1; the labels name the release and BoringSSL's API.", Type::kGauge};
constexpr Family kKernelInfo{"twostep_kernel_info", "Always 1; the labels name each cipher's kernel.",
                             Type::kGauge};
constexpr Family kRsaKernelInfo{"twostep_rsa_kernel_info",
                                "Always 1; the label names the kernel that signs with RSA keys.",
                                Type::kGauge};
constexpr Family kRsaFaults{"twostep_rsa_faults_total",
                            "RSA signatures that failed their check, and were made again by BoringSSL."};
constexpr Family kStartTime{"process_start_time_seconds", "When the process started, in Unix time.",
                            Type::kGauge};
constexpr Family kCpuTime{"process_cpu_seconds_total", "User and system CPU time.", Type::kCounter,
                          1.0 / CLOCKS_PER_SEC};
constexpr Family kResidentMemory{"process_resident_memory_bytes", "Resident memory.", Type::kGauge};

const std::time_t kStarted = std::time(nullptr);

struct KernelsInUse {
  void add(const tls::RecordOptions& records) {
    for (const crypto::Cipher cipher : crypto::kCiphers)
      by_cipher.emplace(cipher,
                        records.engine == tls::Engine::kNative ? name(records.kernel(cipher)) : "boringssl");
    rsa.insert(name(tls::trusted_rsa_kernel(records.signing_kernel())));
  }

  std::set<std::pair<crypto::Cipher, std::string_view>> by_cipher;
  std::set<std::string_view> rsa;
};

KernelsInUse kernels_of(const config::Config& config) {
  KernelsInUse kernels;
  for (const config::Listener& listener : config.listeners) {
    if (listener.tls) kernels.add(listener.tls->records);
  }
  return kernels;
}

std::string describe(const KernelsInUse& kernels) {
  std::vector<std::string> each;
  each.reserve(kernels.by_cipher.size() + kernels.rsa.size());
  for (const auto& [cipher, kernel] : kernels.by_cipher)
    each.push_back(fmt::format("{} on {}", name(cipher), kernel));
  for (const std::string_view kernel : kernels.rsa) each.push_back(fmt::format("rsa on {}", kernel));
  return each.empty() ? "none" : fmt::to_string(fmt::join(each, ", "));
}

// BoringSSL has no releases; this number is all that tells its revisions apart.
std::string boringssl_version() { return fmt::format("api-{}", BORINGSSL_API_VERSION); }

int64_t resident_bytes() {
  int64_t total_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

std::string_view version() { return TWOSTEP_VERSION; }

std::string describe_build() {
  std::vector<std::string_view> exchanges;
  for (const tls::KeyExchange exchange : tls::available_key_exchanges()) exchanges.push_back(name(exchange));
  KernelsInUse kernels;
  kernels.add({});
  return fmt::format("twostep {}\nBoringSSL: {}\nkey exchanges: {}\nkernels: {}", version(),
                     boringssl_version(), fmt::join(exchanges, ", "), describe(kernels));
}

void log_build() {
  log::info(
      "twostep is starting",
      {{"version", version()}, {"boringssl", boringssl_version()}, {"pid", static_cast<uint64_t>(getpid())}});
  if (std::ranges::count(tls::available_key_exchanges(), tls::KeyExchange::kX25519MlKem768) == 0) {
    log::warning(
        "this BoringSSL is old and lacks post-quantum key exchange; for production, build against a current "
        "one with BORINGSSL_ROOT");
  }
  for (const std::string& warning : crypto::kernel_warnings()) log::warning(warning);
}

std::string describe_kernels(const config::Config& config) { return describe(kernels_of(config)); }

void report_process(const config::Config& config, metrics::Registry& scrape) {
  scrape.value(kBuildInfo, {{"version", version()}, {"boringssl", boringssl_version()}}).set(1);
  const KernelsInUse kernels = kernels_of(config);
  for (const auto& [cipher, kernel] : kernels.by_cipher)
    scrape.value(kKernelInfo, {{"cipher", name(cipher)}, {"kernel", kernel}}).set(1);
  for (const std::string_view kernel : kernels.rsa) scrape.value(kRsaKernelInfo, {{"kernel", kernel}}).set(1);
  scrape.value(kRsaFaults).set(static_cast<int64_t>(tls::rsa_faults()));
  scrape.value(kStartTime).set(kStarted);
  scrape.value(kCpuTime).set(std::clock());
  scrape.value(kResidentMemory).set(resident_bytes());
}

}  // namespace twostep::server
