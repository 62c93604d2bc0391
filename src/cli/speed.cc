// `twostep speed`: this CPU's kernels beside the linked BoringSSL.

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <vector>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/json.h"
#include "cli/commands.h"
#include "cli/speed_rsa.h"
#include "crypto/aead.h"

namespace twostep::cli {
namespace {

using crypto::Cipher;
using crypto::Kernel;

constexpr size_t kMaxSize = 1 << 20;
// Kernels take turns in short batches, and the fastest batch counts: other load can only slow one down.
constexpr int kRounds = 150;
constexpr size_t kBatchBytes = 200'000;

struct Timing {
  Cipher cipher;
  const Kernel* kernel;
  size_t bytes;
  double seal_ns = std::numeric_limits<double>::infinity();
  double open_ns = std::numeric_limits<double>::infinity();
};

using Timings = std::vector<Timing>;

template <class Operation>
double time_batch(size_t bytes, Operation operation) {
  const size_t count = 1 + kBatchBytes / (bytes + 256);
  operation();
  const auto start = std::chrono::steady_clock::now();
  for (size_t i = 0; i < count; ++i) operation();
  const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
  return elapsed.count() / static_cast<double>(count);
}

/// Times one more batch of each operation. False if a record did not open.
bool refine(Timing& timing) {
  const uint8_t key_bytes[32] = {1}, nonce[crypto::kNonceSize] = {2}, aad[13] = {3};
  const crypto::AeadKey key(*timing.kernel, {key_bytes, key_size(timing.cipher)});
  alignas(4096) static uint8_t text_buffer[kMaxSize], sealed_buffer[kMaxSize + crypto::kTagSize];
  const std::span text(text_buffer, timing.bytes), sealed(sealed_buffer, timing.bytes + crypto::kTagSize);
  bool authentic = true;
  const auto seal = [&] { key.seal(nonce, aad, text, sealed); };
  const auto open = [&] { authentic &= key.open(nonce, aad, sealed, text); };
  timing.seal_ns = std::min(timing.seal_ns, time_batch(timing.bytes, seal));
  timing.open_ns = std::min(timing.open_ns, time_batch(timing.bytes, open));
  return authentic;
}

bool measure(Timings& timings) {
  const bool on_terminal = isatty(STDERR_FILENO) != 0;
  bool authentic = true;
  for (int round = 0; round < kRounds; ++round) {
    if (on_terminal) fmt::print(stderr, "\rMeasuring... {}%", 100 * round / kRounds);
    for (Timing& timing : timings) authentic &= refine(timing);
  }
  if (on_terminal) fmt::print(stderr, "\r{:20}\r", "");
  return authentic;
}

void print_json(const Timings& timings) {
  Json rows = Json::array();
  for (const Timing& t : timings) {
    for (const auto& [op, ns] : {std::pair{"seal", t.seal_ns}, std::pair{"open", t.open_ns}}) {
      rows.push_back({{"cipher", name(t.cipher)},
                      {"op", op},
                      {"bytes", t.bytes},
                      {"kernel", name(*t.kernel)},
                      {"ns", std::round(10 * ns) / 10}});
    }
  }
  fmt::print("{}\n", json_text(rows));
}

/// The tables for people.
class Report {
 public:
  Report(const Timings& timings, std::span<const size_t> sizes) : timings_(timings), sizes_(sizes) {}

  void print() const {
    fmt::print("MB/s on one core. * marks the kernel used by default.\n");
    for (const Cipher cipher : crypto::kCiphers) print_cipher(cipher);
    print_families();
  }

 private:
  const Timing& find(const Kernel* kernel, size_t bytes) const {
    return *std::ranges::find_if(timings_,
                                 [&](const Timing& t) { return t.kernel == kernel && t.bytes == bytes; });
  }

  template <class Cell>
  void print_row(std::string_view label, std::string_view op, Cell cell) const {
    fmt::print("{:<20}{:<4}", label, op);
    for (const size_t bytes : sizes_) fmt::print(" {:>7}", cell(bytes));
    fmt::print("\n");
  }

  void print_heading(std::string_view title) const {
    fmt::print("\n");
    print_row(title, "", [](size_t bytes) { return fmt::format("{} B", bytes); });
  }

  void print_cipher(Cipher cipher) const {
    const auto kernels = crypto::kernels(cipher);
    print_heading(name(cipher));
    for (const auto& operation : {std::pair{"seal", &Timing::seal_ns}, std::pair{"open", &Timing::open_ns}}) {
      const auto speed = [&](const Kernel* kernel, size_t bytes) {
        return 1000 * static_cast<double>(bytes) / (find(kernel, bytes).*operation.second);
      };
      for (const Kernel* kernel : kernels) {
        print_row(fmt::format("  {}{}", name(*kernel), kernel == kernels.front() ? " *" : ""),
                  operation.first, [&](size_t bytes) { return std::lround(speed(kernel, bytes)); });
      }
      if (kernels.size() == 1) continue;
      print_row("  * / boringssl", operation.first, [&](size_t bytes) {
        return fmt::format("{:.2f}x", speed(kernels.front(), bytes) / speed(kernels.back(), bytes));
      });
    }
  }

  /// ChaCha20-Poly1305's speed over that of `aes`, with the default kernels.
  double chacha_share(Cipher aes, size_t bytes) const {
    const auto cost = [&](Cipher cipher) {
      const Timing& timing = find(crypto::kernels(cipher).front(), bytes);
      return timing.seal_ns + timing.open_ns;
    };
    return cost(aes) / cost(Cipher::kChaCha20Poly1305);
  }

  void print_families() const {
    print_heading("ChaCha as a share of");
    for (const Cipher aes : {Cipher::kAes128Gcm, Cipher::kAes256Gcm}) {
      print_row(fmt::format("  {}", name(aes)), "",
                [&](size_t bytes) { return fmt::format("{:.0f}%", 100 * chacha_share(aes, bytes)); });
    }
    const size_t bytes = std::ranges::max(sizes_);
    const double share = chacha_share(Cipher::kAes128Gcm, bytes);
    fmt::print("\nThis server runs {} faster: {:.1f} times, at {} bytes.\n",
               share > 1 ? "ChaCha20-Poly1305" : "AES-GCM", std::max(share, 1 / share), bytes);
  }

  const Timings& timings_;
  std::span<const size_t> sizes_;
};

}  // namespace

int speed(const SpeedOptions& options) {
  const auto out_of_range = [](size_t bytes) { return bytes == 0 || bytes > kMaxSize; };
  if (options.sizes.empty() || std::ranges::any_of(options.sizes, out_of_range)) {
    fmt::print(stderr, "--sizes takes numbers of bytes from 1 to {}, as in --sizes 256,16384\n", kMaxSize);
    return kBadUsage;
  }
  for (const std::string& line : crypto::kernel_warnings()) fmt::print(stderr, "warning: {}\n", line);
  if (options.rsa) return speed_of_rsa(options.json);

  Timings timings;
  for (const Cipher cipher : crypto::kCiphers) {
    for (const size_t bytes : options.sizes) {
      for (const Kernel* kernel : crypto::kernels(cipher)) timings.push_back({cipher, kernel, bytes});
    }
  }
  if (!measure(timings)) {
    fmt::print(stderr, "a kernel could not open its own record\n");
    return kFailure;
  }
  options.json ? print_json(timings) : Report(timings, options.sizes).print();
  return kSuccess;
}

}  // namespace twostep::cli
