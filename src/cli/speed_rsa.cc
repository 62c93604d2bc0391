#include "cli/speed_rsa.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/time.h"
#include "cli/commands.h"
#include "cli/print.h"
#include "crypto/rsa_sample.h"

namespace twostep::cli {
namespace {

/// One way to sign with keys of one size.
struct Contender {
  const crypto::RsaSample* sample;
  size_t primes;
  const crypto::RsaKernel* kernel;  // Null for BoringSSL by itself.
  size_t together = 1;
  Duration fastest = Duration::max();  // For each signature.
};

/// So many that each batch renews its blinding once.
constexpr size_t kBatchSignatures = 32;

bool time_signatures(Contender& contender) {
  const size_t size = contender.sample->key->size();
  std::vector<uint8_t> padded(size, 1), signatures(contender.together * size);
  padded.front() = 0;
  std::vector<crypto::RsaSigning> signings(contender.together);
  for (size_t i = 0; i < signings.size(); ++i)
    signings[i] = {contender.sample->key.get(), padded, std::span(signatures).subspan(i * size, size)};

  const Instant start = Clock::now();
  for (size_t made = 0; made < kBatchSignatures; made += signings.size()) {
    if (size_t written = 0; contender.kernel == nullptr) {
      signings.front().succeeded =
          RSA_sign_raw(contender.sample->library_key.get(), &written, signatures.data(), size, padded.data(),
                       size, RSA_NO_PADDING) == 1;
    } else {
      sign(*contender.kernel, signings);
    }
    if (!std::ranges::all_of(signings, &crypto::RsaSigning::succeeded)) return false;
  }
  contender.fastest =
      std::min(contender.fastest, (Clock::now() - start) / static_cast<int>(kBatchSignatures));
  return true;
}

/// Each way in which a server can sign, BoringSSL's own first.
std::vector<Contender> contenders_for(const crypto::RsaSample& two, const crypto::RsaSample& three) {
  std::vector<Contender> contenders = {{&two, 2, nullptr}};
  for (const crypto::RsaKernel* kernel : crypto::rsa_kernels()) {
    if (kernel != crypto::rsa_kernels().back()) contenders.push_back({&two, 2, kernel});
    if (two.key->leaves_room_in(*kernel)) contenders.push_back({&two, 2, kernel, 2});
    contenders.push_back({&three, 3, kernel});
  }
  return contenders;
}

}  // namespace

int speed_of_rsa(bool as_json) {
  constexpr int kTurns = 5;
  if (!as_json) {
    fmt::print("Microseconds for a signature on one core, with its blinding and its check.\n\n");
    fmt::print("Bits  Primes  Kernel      Together      Time  Speed / boringssl\n");
  }
  Json rows = Json::array();
  for (const size_t bits : {2048, 3072, 4096}) {
    const crypto::RsaSample two(bits, 2), three(bits, 3);
    std::vector<Contender> contenders = contenders_for(two, three);
    for (int turn = 0; turn < kTurns; ++turn) {
      if (!std::ranges::all_of(contenders, time_signatures))
        return report("a signature failed its check", kFailure);
    }
    for (const auto& [sample, primes, kernel, together, fastest] : contenders) {
      const std::string_view kernel_name = name(kernel != nullptr ? *kernel : *crypto::rsa_kernels().back());
      const auto microseconds = std::lround(1e6 * to_seconds(fastest));
      rows.push_back({{"bits", bits},
                      {"primes", primes},
                      {"kernel", kernel_name},
                      {"together", together},
                      {"us", microseconds}});
      if (as_json) continue;
      fmt::print("{:<6}{:<8}{:<12}{:<10}{:>8}  {:.2f}x\n", bits, primes, kernel_name, together, microseconds,
                 to_seconds(contenders.front().fastest) / to_seconds(fastest));
    }
  }
  if (as_json) fmt::print("{}\n", json_text(rows));
  return kSuccess;
}

}  // namespace twostep::cli
